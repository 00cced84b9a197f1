// The second question: how memory went over time, against the budget.

class Chart {
  static MARGIN = {left: 66, right: 12, top: 24, bottom: 38};

  // `choose` is given a moment that was clicked.
  constructor({history, moments}, choose) {
    Object.assign(this, {history, moments, points: history.points, canvas: byId('chart')});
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
    this.budgetIsFar = this.highest('budget') > 2.5 * this.dataTop;

    byId('history').hidden = false;
    byId('history-summary').textContent = this.describe();
    byId('to-budget-label').hidden = !this.budgetIsFar;
    byId('to-budget').onchange = () => this.draw();
    this.canvas.onpointermove = event => this.hover(event);
    this.canvas.onpointerleave = event => this.hover(event, true);
    this.canvas.onclick = event => {
      const moment = this.momentAt(pointerIn(this.canvas, event).x);
      if (moment?.snapshot !== undefined) choose(moment);
    };
  }

  highest(key) {
    this.highests ??= {};
    return this.highests[key] ??= Math.max(...this.points.map(point => point[key] ?? 0));
  }

  place({line, frame}) {
    return `frame ${formatCount(frame)}` + (line ? `, trace line ${formatCount(line)}` : '');
  }

  describe() {
    const {highest, marks_left_out: leftOut} = this.history;
    const fullness = point => point.budget ? point.usage / point.budget : 0;
    const tightest = this.points.reduce((a, b) => fullness(b) > fullness(a) ? b : a);
    const recorded = this.highest('recorded');
    const peak = this.moments.find(moment => moment.held === highest.held) ?? highest;
    return [
      `Held memory peaked at ${formatSize(highest.held)} (${this.place(peak)}) and ended at ` +
        `${formatSize(this.points.at(-1).held)}.`,
      `The largest device-local heap ${fullness(tightest) > 1 ? 'went over its budget, to' : 'reached'} ` +
        `${formatShare(tightest.usage, tightest.budget)} of its ${formatSize(tightest.budget)} budget.`,
      recorded && `The program itself, as recorded, held up to ${formatSize(recorded)}.`,
      leftOut && `The last ${counted(leftOut, 'mark')} of the run are not drawn.`,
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

  hover(event, left) {
    const {x} = pointerIn(this.canvas, event);
    const moment = this.momentAt(x);
    const point = this.points[Math.max(firstWhere(this.points, each => this.xOf(each.at) > x) - 1, 0)];
    const shown = {...point, ...moment};
    this.canvas.style.cursor = moment?.snapshot === undefined ? '' : 'pointer';
    this.draw(left ? undefined : shown.at);
    showTooltip(event, !left && [
      (moment ? `${moment.title}: ` : '') + this.place(shown),
      ...this.series.map(({key, colour, label}) => swatched(colour, `${label}: ${formatSize(shown[key] ?? 0)}`))]);
  }

  drawAxes({pen, colourOf}, width, height, top, yOf) {
    const {left, right, bottom} = Chart.MARGIN;
    pen.textAlign = 'right';
    for (let bytes = 0, step = 2 ** Math.ceil(Math.log2(top / 6)); bytes <= top; bytes += step) {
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

  // The chosen moment's label comes first, and the others' where there is room.
  drawMoments({pen, colourOf}, width, height) {
    const {top, bottom} = Chart.MARGIN;
    const taken = [];
    pen.textAlign = 'left';
    for (const moment of [this.chosen, ...this.moments.filter(each => each !== this.chosen)]) {
      const x = Math.round(this.xOf(moment.at));
      const chosen = moment === this.chosen;
      pen.fillStyle = colourOf(chosen ? 'accent' : 'quiet');
      pen.globalAlpha = chosen ? 1 : 0.5;
      pen.fillRect(x, top - 6, chosen ? 2 : 1, height - bottom - top + 6);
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
    const withBudget = !this.budgetIsFar || byId('to-budget').checked;
    const series = this.series.filter(({key}) => withBudget || key !== 'budget');
    const top = 1.06 * Math.max(this.dataTop, withBudget ? this.highest('budget') : 0);
    const floor = height - Chart.MARGIN.bottom;
    const yOf = bytes => floor - bytes / top * (floor - Chart.MARGIN.top);
    series.forEach(each => this.drawSeries(drawing, each, yOf));
    this.drawAxes(drawing, width, height, top, yOf);
    this.drawMoments(drawing, width, height);
    if (cursor !== undefined) {
      drawing.pen.fillStyle = drawing.colourOf('text');
      drawing.pen.fillRect(Math.round(this.xOf(cursor)), Chart.MARGIN.top, 1, floor - Chart.MARGIN.top);
    }
    byId('chart-legend').replaceChildren(...series.map(({colour, label}) => swatched(colour, label)));
  }
}
