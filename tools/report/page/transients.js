// Who shares what: for each allocation that transients lie in, a chart of passes against offsets,
// and a table of them all.
import {seriesColour} from './colours.js';
import {nameOf} from './model.js';
import {table} from './table.js';
import {byId, counted, element, formatCount, formatSize, groupBy, quiet, sum} from './text.js';

const FIRST_ROWS = 12;
const MOST_CHARTS = 8;
// As many as one plan can have.
const MOST_BOXES = 4096;
const SHARERS_NAMED = 6;

const passesOf = ({first_pass: first, last_pass: last}) => first === last ? `${first}` : `${first} to ${last}`;
const overlap = (a, b) => a !== b && a.offset < b.offset + b.size && b.offset < a.offset + a.size;

function describeQueues(mask) {
  const names = Array.from({length: 8}, (_, bit) => ['main', 'compute'][bit] ?? `queue ${bit}`);
  return names.filter((_, bit) => mask >> bit & 1).join(' and ');
}

function describeSharers(transient) {
  const sharers = transient.neighbours.filter(other => overlap(transient, other));
  const names = sharers.slice(0, SHARERS_NAMED).map(nameOf).join(', ');
  const more = sharers.length - SHARERS_NAMED;
  return more > 0 ? `${names} and ${formatCount(more)} more` : names || 'nothing';
}

// Only the passes in which something begins or ends get a column, since their numbers may be far apart.
function chartOf(transients) {
  const [{block, allocation, allocation_size: height, queues}] = transients;
  const passes = [...new Set(transients.flatMap(each => [each.first_pass, each.last_pass]))].sort((a, b) => a - b);
  const columns = new Map(passes.map((pass, column) => [pass, column]));
  const boxes = transients.slice(0, MOST_BOXES).map((transient, index) => {
    const box = element('div', {}, nameOf(transient));
    const first = columns.get(transient.first_pass);
    box.onpointerenter = () => box.title = `${nameOf(transient)}: ${formatSize(transient.size)}, ` +
      `passes ${passesOf(transient)}. Shares with ${describeSharers(transient)}.`;
    Object.assign(box.style, {
      left: `${100 * first / passes.length}%`,
      width: `${100 * (columns.get(transient.last_pass) - first + 1) / passes.length}%`,
      bottom: `${100 * (transient.offset - allocation) / height}%`,
      height: `${100 * transient.size / height}%`,
      background: `var(--${seriesColour(1 + index % 9)})`,
    });
    return box;
  });
  const caption = `${formatSize(height)} in block ${block}, on ${describeQueues(queues)}. ` +
    `Passes ${passes[0]} to ${passes.at(-1)} run left to right, and offsets upward.`;
  return element('figure', {}, element('div', {className: 'tenancy'}, ...boxes),
    element('figcaption', {}, quiet(caption)));
}

export function showTransients({transients = []}) {
  byId('transients').hidden = !transients.length;
  const groups = [...groupBy(transients, each => `${each.block}/${each.allocation}`).values()]
    .sort((a, b) => b[0].allocation_size - a[0].allocation_size);
  for (const neighbours of groups)
    for (const transient of neighbours) Object.assign(transient, {neighbours, shownName: null});
  byId('transient-summary').textContent =
    `${counted(transients.length, 'transient')} of ${formatSize(sum(transients, each => each.size))} in all, ` +
    `held in ${formatSize(sum(groups, group => group[0].allocation_size))}.`;
  byId('transient-charts').replaceChildren(
    ...groups.filter(group => group.length > 1).slice(0, MOST_CHARTS).map(chartOf));
  const largest = [...transients].sort((a, b) => b.size - a.size);
  byId('transient-table').replaceChildren(
    table(['Transient', 'Size', 'Passes', 'Queue', 'Shares with'], largest, transient => ({
      cells: [nameOf(transient), formatSize(transient.size), passesOf(transient),
        describeQueues(transient.queues), describeSharers(transient)],
    }), FIRST_ROWS));
}
