// The page ends with JSON elements: an outline, then snapshots, each parsed when first shown.
//
// outline: {title, simulated?, refused?, history?, moments}
// history: {points: [sample + {at, usage, budget}], highest: sample, marks_left_out}
// moment:  sample + {at, kind: "peak" | "mark" | "end" | "snapshot", label?, snapshot?: index}
// sample:  {line, frame, live, held, recorded?}
//
// `at` is the place on the chart's axis. A lone snapshot's moment has neither it nor a sample.

function titleOf(moment, history) {
  if (moment.kind === 'mark') return plain(moment.label);
  if (moment.kind === 'peak') return moment.held === history.highest.held ? 'Peak' : 'Near the peak';
  return 'End';
}

function start() {
  const [outlineSource, ...sources] = document.querySelectorAll('script[type="application/json"]');
  const outline = JSON.parse(outlineSource.textContent);
  const models = [];
  for (const moment of outline.moments) moment.title = titleOf(moment, outline.history);
  const choices = outline.moments.filter(moment => moment.snapshot !== undefined);
  const buttons = [...choices].sort((a, b) => a.at - b.at).map(moment =>
    element('button', {moment, onclick: () => choose(moment)}, moment.title));
  const map = new BlockMap();
  const chart = outline.history && new Chart(outline, choose);

  function choose(moment) {
    const model = models[moment.snapshot] ??= buildModel(JSON.parse(sources[moment.snapshot].textContent));
    for (const button of buttons) button.setAttribute('aria-pressed', button.moment === moment);
    byId('title').textContent = plain(model.title || outline.title);
    document.title = `${byId('title').textContent} · GPU memory`;
    byId('subtitle').textContent = [
      plain(model.device.name) + (outline.simulated ? ' (simulated)' : ''),
      model.fromVma && 'a dump of Vulkan Memory Allocator',
      chart ? `shown at ${chart.place(moment)}` : model.activity?.frames && `frame ${formatCount(model.activity.frames)}`,
    ].filter(Boolean).join(' · ');
    showSummary(model, outline);
    map.show(model);
    showLargest(model, map);
    if (chart) {
      chart.chosen = moment;
      chart.draw();
    } else {
      const peak = model.total.peak_held;
      byId('history-summary').textContent =
        `There is no history: a ${model.fromVma ? 'dump' : 'snapshot'} shows one instant. ` +
        (peak ? `Before it, blocks peaked at ${formatSize(peak)}. ` : '') +
        'To see memory over time, run the program under “stowage record”, and give the trace to ' +
        '“stowage replay --report”.';
    }
  }

  byId('moments').hidden = choices.length < 2;
  byId('moments').append(...buttons);
  choose(choices[0]);

  const redraw = () => {
    map.resize();
    chart?.draw();
  };
  const header = document.querySelector('header');
  let width = header.clientWidth;
  new ResizeObserver(() => {
    if (header.clientWidth !== width) redraw();
    width = header.clientWidth;
  }).observe(header);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
}

document.addEventListener('DOMContentLoaded', start);
