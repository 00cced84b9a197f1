// Which categories and allocations are largest.
import {bar} from './colours.js';
import {familyOf, nameOf, withCap} from './model.js';
import {term} from './search.js';
import {table} from './table.js';
import {MIB, byId, element, formatCount, formatSize, groupBy, quiet, sum} from './text.js';

const LARGEST_ALLOCATIONS = 20;
const LARGEST_FAMILIES = 10;

const gather = (allocations, labelOf) => [...groupBy(allocations, labelOf)]
  .map(([label, items]) => ({label, allocations: items.length, live: sum(items, item => item.size)}));

const BANDS = [[16 * MIB, '16 MiB and up'], [MIB, '1 to 16 MiB'], [65536, '64 KiB to 1 MiB'],
  [4096, '4 to 64 KiB'], [0, 'under 4 KiB']];
const bandOf = ({size}) => BANDS.find(([least]) => size >= least)[1];

export function showLargest(model, {find, visit}) {
  // A row is found in the map by the search term `key`, if there is one.
  const ranking = (heading, groups, key, firstRows) => {
    const ranked = groups.filter(group => group.allocations).sort((a, b) => b.live - a.live);
    return !ranked.length ? '' : table([heading, 'Count', 'Live', ''], ranked, group => ({
      cells: [withCap(group.label, group), formatCount(group.allocations), formatSize(group.live),
        bar(group.live / model.total.live, group.colour)],
      action: key && model.blocks.length && (() => find(term(key, group.label), model)),
    }), firstRows);
  };
  // A program that sets no categories still has domains.
  byId('categories').replaceChildren(model.hasCategories || model.fromVma
    ? ranking('Category', model.categories, 'category') : ranking('Domain', model.domains, 'domain'));
  const families = gather(model.allocations, familyOf);
  byId('families').replaceChildren(families.length > 1
    ? ranking('Name (# is a number)', families, 'name', LARGEST_FAMILIES) : '');
  byId('sizes').replaceChildren(ranking('Size', gather(model.allocations, bandOf)));

  const largest = [...model.allocations].sort((a, b) => b.size - a.size);
  byId('allocations').replaceChildren(!largest.length
    ? element('p', {className: 'quiet'}, 'No allocations are listed.')
    : table(['Allocation', 'Kind', 'Block', 'Size'], largest, item => ({
      cells: [nameOf(item), quiet((item.domain ?? item.category).label.slice(0, 16)), String(item.block.id),
        formatSize(item.size)],
      action: () => visit(item, model),
    }), LARGEST_ALLOCATIONS));
}
