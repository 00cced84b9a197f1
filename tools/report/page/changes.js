// What grew: the moments side by side, and what was added, freed and kept between two of them.
import {swatched} from './colours.js';
import {FATES} from './compare.js';
import {nameOf} from './model.js';
import {term} from './search.js';
import {table} from './table.js';
import {byId, counted, element, formatChange, formatCount, formatSize, groupBy, quiet, tile} from './text.js';

const FIRST_CHANGES = 10;
const FIRST_MOMENTS = 12;
const SHORTEST_TREND = 3;
const MOST_TRENDS = 3;

// Marks whose labels differ only in numbers usually stand for one state of the program, reached
// again. If more is live at the last than at the first, and seldom less than before, it may leak.
function findTrends(marks) {
  const stateOf = mark => mark.label.replace(/ \(\d+\)$/, '').replace(/\d+/g, '#');
  const countRises = series => series.slice(1).filter((mark, index) => mark.live > series[index].live).length;
  return [...groupBy(marks, stateOf).values()]
    .map(series => ({first: series[0], last: series.at(-1), steps: series.length - 1, rises: countRises(series)}))
    .filter(({first, last, steps, rises}) =>
      steps + 1 >= SHORTEST_TREND && last.live > first.live && rises > 0.75 * steps)
    // The state with the least live has the least to hide a leak in.
    .sort((a, b) => a.last.live - b.last.live).slice(0, MOST_TRENDS);
}

// The part that is the same at every moment.
export function showMoments(moments, picker) {
  const trends = findTrends(moments.filter(moment => moment.kind === 'mark'));
  byId('trends').replaceChildren(...trends.map(({first, last, steps, rises}) => element('li', {},
    `From “${first.title}” to “${last.title}”, live rose at ${formatCount(rises)} of ` +
      `${counted(steps, 'repeat')}, by ${formatSize(last.live - first.live)} in all. `,
    element('button', {onclick: () => {
      picker.choose(last, first);
      byId('comparison').focus();
    }}, 'Compare them'))));

  byId('moment-list').hidden = moments[0].kind === 'snapshot';
  if (byId('moment-list').hidden) return;
  byId('moment-table').replaceChildren(table(['Moment', 'Frame', 'Live', 'Change', 'Held'], moments, moment => ({
    cells: [moment.title, formatCount(moment.frame), formatSize(moment.live),
      moment.order ? formatChange(moment.live - moments[moment.order - 1].live) : '', formatSize(moment.held)],
    action: () => picker.choose(moment, picker.other),
  }), FIRST_MOMENTS));
}

const amountCell = ({count, bytes}) =>
  count ? element('span', {}, formatSize(bytes), ' ', quiet(`in ${formatCount(count)}`)) : '';

function describeComparison({from, to, groupedBy, total}) {
  const retiring = to.live - from.live - total.change;
  return `From “${from.moment.title}” to “${to.moment.title}”. An allocation is kept if both have one of its ` +
    `${groupedBy}, name and size, wherever it lies.` + (!retiring ? ''
    : ` Of the change in live, ${formatChange(retiring)} is in what waits for the GPU, which counts as freed.`);
}

// `comparison` may be null. `find` takes a query and `visit` an allocation, each with the model in
// whose map it is to be seen.
export function showChanges(comparison, {find, visit}) {
  byId('comparison').hidden = !comparison;
  byId('changes-summary').textContent = comparison ? describeComparison(comparison)
    : 'Pick a moment under “Compare with”, above, to see what was added, freed and kept.';
  if (!comparison) return;

  const {from, to, groupedBy, total} = comparison;
  const headingOf = word => word[0].toUpperCase() + word.slice(1);
  byId('change-tiles').replaceChildren(
    tile('Live', formatChange(to.live - from.live), `held ${formatChange(to.held - from.held)}`),
    ...FATES.map(fate => tile(swatched(fate, headingOf(fate)), formatSize(total[fate].bytes),
      counted(total[fate].count, 'allocation'))));

  // A row leads to what was added; if nothing was, to what was freed, or else kept.
  const groupRow = (name, group, query) => {
    const fate = FATES.find(each => group[each].count);
    return {
      cells: [swatched(group.kind.colour, name), formatChange(group.change),
        ...FATES.map(each => amountCell(group[each]))],
      action: () => find(`${term('change', fate)} ${query}`, fate === 'freed' ? from : to),
    };
  };
  const figures = ['Change', ...FATES.map(headingOf)];
  const inKind = group => term(groupedBy, group.kind.label);
  byId('changed-categories').replaceChildren(table([headingOf(groupedBy), ...figures], comparison.categories,
    group => groupRow(group.kind.label, group, inKind(group))));
  const changed = comparison.families.filter(group => group.added.count || group.freed.count);
  byId('changed-names').replaceChildren(!changed.length ? '' : table(['Name (# is a number)', ...figures], changed,
    group => groupRow(group.family, group, `${inKind(group)} ${term('name', group.family)}`), FIRST_CHANGES));

  for (const [fate, model] of [['added', to], ['freed', from]]) {
    byId(`${fate}-allocations`).replaceChildren(!comparison[fate].length
      ? element('p', {className: 'quiet none'}, `Nothing was ${fate}.`)
      : table([`${headingOf(fate)}, largest first`, 'Block', 'Size'], comparison[fate], item => ({
        cells: [swatched(item[groupedBy].colour, nameOf(item)), String(item.block.id), formatSize(item.size)],
        action: () => visit(item, model),
      }), FIRST_CHANGES));
  }
}
