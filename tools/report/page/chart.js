// How memory went over time, against the budget.
import {Tooltip, beginDrawing, fitText, pointerIn} from './canvas.js';
import {swatched} from './colours.js';
import {byId, clamp, counted, firstWhere, formatCount, formatShare, formatSize} from './text.js';

export const placeInRun = ({line, frame}) =>
  `frame ${formatCount(frame)}` + (line ? `, trace line ${formatCount(line)}` : '');

export class Chart {
  static MARGIN = {left: 76, right: 12, top: 24, bottom: 38};

  constructor(run, moments, picker) {
    Object.assign(this, {run, moments, picker, points: run.points, canvas: byId('chart')});
    this.first = this.points[0].at;
    this.span = Math.max(this.points.at(-1).at - this.first, 1);
    this.series = [
      {key: 'held', colour: 'holes', label: 'Held', filled: true},
      {key: 'live', colour: 'live', label: 'Live', filled: true},
      {key: 'usage', colour: 'usage', label: 'In the largest device-local heap'},
      {key: 'recorded', colour: 'recorded', label: 'Held by the program as recorded'},
    ].filter(({key, filled}) => filled || this.highest(key));
    // Where everything is in that heap, its line would only hide that of held.
    if (this.points.every(point => Math.abs(point.usage - point.held) <= this.highest('held') / 100))
      this.series = this.series.filter(({key}) => key !== 'usage');
    this.dataTop = Math.max(1024, ...this.series.map(({key}) => this.highest(key)));
    this.series.push({key: 'budget', colour: 'danger', label: 'Device-local budget', dashed: true});
    this.offerRanges();

    byId('history').hidden = false;
    byId('history-summary').textContent = this.describe();
    byId('chart-range').onchange = () => this.draw();
    this.tooltip = new Tooltip(this.canvas, ({x}) => this.describePoint(x));
    this.canvas.onpointermove = event => {
      const {x} = pointerIn(this.canvas, event);
      this.canvas.style.cursor = this.momentAt(x) ? 'pointer' : '';
      this.draw(this.readingAt(x).at);
    };
    this.canvas.onpointerleave = () => this.draw();
    this.canvas.onclick = event => {
      const moment = this.momentAt(pointerIn(this.canvas, event).x);
      if (moment && event.shiftKey) picker.choose(picker.shown, moment);
      else if (moment) picker.choose(moment, picker.other);
    };
  }

  // Each range is [bottom, top]. The closest leaves out the start-up and the shutdown, so that a
  // small change in a large total can be seen, and is chosen where the others would hide all change.
  offerRanges() {
    const lives = this.points.map(point => point.live).sort((a, b) => a - b);
    const usual = this.moments.filter(moment => moment.kind === 'mark')
      .reduce((lowest, mark) => Math.min(lowest, mark.live), lives[Math.floor(lives.length / 10)]);
    const top = Math.max(this.highest('held'), usual + 1024);
    const margin = 0.06 * (top - usual);
    const withBudget = [0, 1.06 * Math.max(this.dataTop, this.highest('budget'))];
    const budgetIsFar = this.highest('budget') > 2.5 * this.dataTop;
    this.ranges = {
      zero: budgetIsFar ? [0, 1.06 * this.dataTop] : withBudget,
      budget: budgetIsFar && withBudget,
      changes: usual > 0.25 * top && [usual - margin, top + margin],
    };
    const list = byId('chart-range');
    for (const option of [...list.options]) if (!this.ranges[option.value]) option.remove();
    list.hidden = list.options.length < 2;
    if (usual > 0.8 * top) list.value = 'changes';
  }

  highest(key) {
    this.highests ??= {};
    return this.highests[key] ??= Math.max(...this.points.map(point => point[key] ?? 0));
  }

  describe() {
    const {peak_held: peakHeld, peak_live: peakLive, marks_left_out: leftOut} = this.run;
    const fullness = point => point.budget ? point.usage / point.budget : 0;
    const tightest = this.points.reduce((a, b) => fullness(b) > fullness(a) ? b : a);
    const recorded = this.highest('recorded');
    const peak = this.moments.find(moment => moment.kind === 'peak');
    const when = peak.held === peakHeld ? ` (${placeInRun(peak)})` : '';
    return [
      `Held memory peaked at ${formatSize(peakHeld)}${when} and ended at ${formatSize(this.points.at(-1).held)}.`,
      !when && `That peak came and went between two readings; “Peak” is the highest reading, ${formatSize(peak.held)}.`,
      `Live memory peaked at ${formatSize(peakLive)}.`,
      `The largest device-local heap ${fullness(tightest) > 1 ? 'went over its budget, to' : 'reached'} ` +
        `${formatShare(tightest.usage, tightest.budget)} of its ${formatSize(tightest.budget)} budget.`,
      recorded && `The program itself, as recorded, held up to ${formatSize(recorded)}.`,
      leftOut && `The page has no room for the last ${counted(leftOut, 'mark')}.`,
    ].filter(Boolean).join(' ');
  }

  xOf(at) {
    const {left, right} = Chart.MARGIN;
    return left + (at - this.first) / this.span * (this.canvas.clientWidth - left - right);
  }

  momentAt(x) {
    const distance = moment => Math.abs(this.xOf(moment.at) - x);
    const nearest = this.moments.reduce((a, b) => distance(b) < distance(a) ? b : a);
    return distance(nearest) <= 5 ? nearest : undefined;
  }

  // The point at `x`, or the moment near it.
  readingAt(x) {
    const point = this.points[Math.max(firstWhere(this.points, each => this.xOf(each.at) > x) - 1, 0)];
    return {...point, ...this.momentAt(x)};
  }

  describePoint(x) {
    const reading = this.readingAt(x);
    return [(reading.title ? `${reading.title}: ` : '') + placeInRun(reading),
      ...this.series.map(({key, colour, label}) => swatched(colour, `${label}: ${formatSize(reading[key] ?? 0)}`))];
  }

  drawAxes({pen, colourOf}, width, height, [low, high], yOf) {
    const {left, right, bottom} = Chart.MARGIN;
    pen.textAlign = 'right';
    const rung = 2 ** Math.ceil(Math.log2((high - low) / 6));
    for (let bytes = Math.ceil(low / rung) * rung; bytes <= high; bytes += rung) {
      pen.fillStyle = colourOf('quiet');
      pen.globalAlpha = 0.18;
      pen.fillRect(left, Math.round(yOf(bytes)), width - left - right, 1);
      pen.globalAlpha = 1;
      pen.fillText(formatSize(bytes).replace(/\.0+(?=\s)/, ''), left - 8, yOf(bytes));
    }
    pen.textAlign = 'center';
    const {frame: frames, line} = this.points.at(-1);
    const rough = Math.max(frames / Math.max((width - left) / 80, 1), 1);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find(factor => decade * factor >= rough);
    for (let frame = 0, free = 0; frame <= frames; frame += step) {
      const x = this.xOf(this.points[firstWhere(this.points, point => point.frame >= frame)].at);
      const half = pen.measureText(formatCount(frame)).width / 2;
      if (x - half < free || x + half > width) continue;
      pen.fillRect(Math.round(x), height - bottom, 1, 4);
      pen.fillText(formatCount(frame), x, height - bottom + 13);
      free = x + half + 12;
    }
    pen.fillText(line ? 'frame; busy ones are wider' : 'frame', (width + left) / 2, height - 8);
  }

  drawSeries({pen, colourOf}, {key, colour, filled, dashed}, yOf) {
    const line = new Path2D();
    this.points.forEach((point, index) => {
      line.lineTo(this.xOf(point.at), yOf(point[key] ?? 0));
      line.lineTo(this.xOf(this.points[index + 1]?.at ?? this.first + this.span), yOf(point[key] ?? 0));
    });
    if (filled) {
      const area = new Path2D(line);
      area.lineTo(this.xOf(this.first + this.span), yOf(0));
      area.lineTo(this.xOf(this.first), yOf(0));
      pen.fillStyle = colourOf('card');
      pen.fill(area);
      pen.globalAlpha = 0.3;
      pen.fillStyle = colourOf(colour);
      pen.fill(area);
      pen.globalAlpha = 1;
    }
    Object.assign(pen, {strokeStyle: colourOf(colour), lineWidth: 1.5, lineJoin: 'round'});
    pen.setLineDash(dashed ? [6, 4] : []);
    pen.stroke(line);
  }

  // The labels of the chosen moments come first, then the peak's, and the others' where there is room.
  drawMoments({pen, colourOf}, width, height) {
    const {top, bottom} = Chart.MARGIN;
    const taken = [];
    pen.textAlign = 'left';
    const lines = new Set();
    const picked = [this.picker.shown, this.picker.other].filter(Boolean);
    for (const moment of new Set([...picked, this.moments.find(each => each.kind === 'peak'), ...this.moments])) {
      const x = Math.round(this.xOf(moment.at));
      if (lines.has(x)) continue;
      lines.add(x);
      const chosen = picked.includes(moment);
      // Very many marks are short ticks, which leave the curves in sight.
      const length = chosen || this.moments.length < width / 20 ? height - bottom - top + 6 : 6;
      pen.fillStyle = colourOf(chosen ? 'accent' : 'quiet');
      pen.globalAlpha = chosen ? 1 : 0.5;
      pen.fillRect(x, top - 6, chosen ? 2 : 1, length);
      pen.globalAlpha = 1;
      const text = fitText(pen, moment.title, 140);
      const size = pen.measureText(text).width;
      const from = clamp(x - size / 2, 0, width - size);
      if (taken.some(([start, end]) => from < end + 8 && from + size > start - 8)) continue;
      taken.push([from, from + size]);
      pen.fillText(text, from, top - 15);
    }
  }

  draw(cursor) {
    const {clientWidth: width, clientHeight: height} = this.canvas;
    const drawing = beginDrawing(this.canvas, width, height);
    const [low, high] = this.ranges[byId('chart-range').value];
    const series = this.series
      .filter(({key}) => this.highest(key) >= low && (key !== 'budget' || this.highest(key) <= high));
    const floor = height - Chart.MARGIN.bottom;
    const yOf = bytes => floor - clamp((bytes - low) / (high - low), 0, 1) * (floor - Chart.MARGIN.top);
    series.forEach(each => this.drawSeries(drawing, each, yOf));
    this.drawAxes(drawing, width, height, [low, high], yOf);
    this.drawMoments(drawing, width, height);
    if (cursor !== undefined) {
      drawing.pen.fillStyle = drawing.colourOf('text');
      drawing.pen.fillRect(Math.round(this.xOf(cursor)), Chart.MARGIN.top, 1, floor - Chart.MARGIN.top);
    }
    byId('chart-legend').replaceChildren(...series.map(({colour, label}) => swatched(colour, label)));
    this.tooltip.refresh();
  }
}
