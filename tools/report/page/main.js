// The page ends with JSON elements: an outline, then a snapshot for each of its moments.
//
// outline: {title?, run?, moments}
// run:     {simulated, peak_live, peak_held, refused, marks_left_out, points: [sample + {usage, budget}]}
// moment:  sample + {kind: "peak" | "mark" | "end", label?, vacated}, or {kind: "snapshot", at, label}
// sample:  {at, line, frame, live, held, recorded?}
//
// `at` is the place on the chart's axis. A run's figures are those that its command printed.
import {BlockList} from './blocks.js';
import {showChanges, showMoments} from './changes.js';
import {Chart, placeInRun} from './chart.js';
import {defineSeriesColours} from './colours.js';
import {compare} from './compare.js';
import {showLargest} from './largest.js';
import {BlockMap} from './map.js';
import {buildModel} from './model.js';
import {MomentPicker} from './moments.js';
import {Snapshots} from './snapshots.js';
import {showSummary} from './summary.js';
import {byId, formatCount, formatSize, plain} from './text.js';
import {showTransients} from './transients.js';

function showHeading(model, {title, run}) {
  const frames = model.activity?.frames;
  byId('title').textContent = plain(model.title || title || model.moment.label);
  document.title = `${byId('title').textContent} · GPU memory`;
  byId('subtitle').textContent = [
    plain(model.device.name) + (run?.simulated ? ' (simulated)' : ''),
    model.fromVma && 'a dump of Vulkan Memory Allocator',
    run ? `shown at ${placeInRun(model.moment)}` : frames && `frame ${formatCount(frames)}`,
  ].filter(Boolean).join(' · ');
}

function explainMissingHistory(model) {
  const peak = model.total.peak_held;
  byId('history-summary').textContent =
    `There is no history: a ${model.fromVma ? 'dump' : 'snapshot'} shows one instant. ` +
    (peak ? `Before it, blocks peaked at ${formatSize(peak)}. ` : '') +
    'To see what grows, give “stowage report” two of them. To see memory over time, run the program ' +
    'under “stowage record”, and give the trace to “stowage replay --report”.';
}

function redrawOnChange(redraw) {
  const header = document.querySelector('header');
  let width = header.clientWidth;
  new ResizeObserver(() => {
    if (header.clientWidth !== width) redraw();
    width = header.clientWidth;
  }).observe(header);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
}

function start() {
  const [outlineSource, ...sources] = document.querySelectorAll('script[type="application/json"]');
  const outline = JSON.parse(outlineSource.textContent);
  const snapshots = new Snapshots(sources);
  const moments = outline.moments.map((moment, snapshot) => ({...moment, snapshot})).sort((a, b) => a.at - b.at);
  moments.forEach((moment, order) => Object.assign(moment, {order}));
  defineSeriesColours();
  const picker = new MomentPicker(moments, show);
  const map = new BlockMap();
  const blocks = new BlockList(map);
  const chart = outline.run && new Chart(outline.run, moments, picker);
  // Only those in view are kept: a run may have thousands.
  let models = [];

  const turnTo = model => model === map.model || picker.choose(model.moment, picker.shown);
  const links = {
    find(query, model) {
      turnTo(model);
      map.find(query);
    },
    visit(item, model) {
      turnTo(model);
      map.reveal({block: item.block, item});
    },
  };

  function show(shown, other) {
    models = [shown, other].filter(Boolean).map(moment => models.find(model => model.moment === moment) ??
      buildModel(snapshots.read(moment.snapshot), moment, outline.run));
    const [model, otherModel] = models;
    const inOrder = [...models].sort((a, b) => a.moment.order - b.moment.order);
    for (const item of model.allocations) item.fate = undefined;
    const comparison = otherModel ? compare(...inOrder) : null;
    showHeading(model, outline);
    showSummary(model, otherModel, outline.run);
    showChanges(comparison, links);
    map.show(model, otherModel);
    blocks.show(model);
    showTransients(model);
    showLargest(model, links);
    if (chart) chart.draw();
    else explainMissingHistory(model);
  }

  byId('changes').hidden = moments.length < 2;
  showMoments(moments, picker);
  picker.followAddress();
  redrawOnChange(() => {
    map.resize();
    chart?.draw();
  });
}

document.addEventListener('DOMContentLoaded', start);
