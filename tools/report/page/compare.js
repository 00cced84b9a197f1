// What was added, freed and kept between two models, by the rules of tools/report/compare.c.
import {familyOf} from './model.js';
import {groupBy, sum} from './text.js';

export const FATES = ['added', 'freed', 'kept'];

// Marks as kept each pair with the same key, of those that are not kept yet.
function keepPairs(earlier, later, keyOf) {
  const open = item => item.fate !== 'kept';
  const waiting = groupBy(earlier.filter(open).reverse(), keyOf);
  for (const item of later.filter(open)) {
    const twin = waiting.get(keyOf(item))?.pop();
    if (twin) item.fate = twin.fate = 'kept';
  }
}

function tally(items) {
  const byFate = groupBy(items, item => item.fate);
  const amounts = Object.fromEntries(FATES.map(fate => {
    const some = byFate.get(fate) ?? [];
    return [fate, {count: some.length, bytes: sum(some, item => item.size)}];
  }));
  return {...amounts, change: amounts.added.bytes - amounts.freed.bytes};
}

// Snapshots give allocations no ids, and compaction moves them. So two are taken for the same if
// their category, name and size agree; among several such, those in the same place pair up first.
// Sets the `fate` of each allocation in both models, but for those that are retiring.
export function compare(from, to) {
  const usesCategories = model => model.hasCategories || !model.domains.length;
  const groupedBy = usesCategories(from) || usesCategories(to) ? 'category' : 'domain';
  const inPlaceOrder = model => [...model.blocks].sort((a, b) => a.id - b.id)
    .flatMap(block => block.items).filter(item => !item.retiring);
  const [earlier, later] = [from, to].map(inPlaceOrder);
  for (const item of earlier) item.fate = 'freed';
  for (const item of later) item.fate = 'added';
  // No label holds a newline.
  const identity = item => `${item.size} ${item[groupedBy].label}\n${item.name}`;
  keepPairs(earlier, later, item => `${item.block.id} ${item.offset} ${identity(item)}`);
  keepPairs(earlier, later, identity);

  const all = later.concat(earlier.filter(item => item.fate === 'freed'));
  const groups = keyOf => [...groupBy(all, keyOf).values()]
    .map(items => ({kind: items[0][groupedBy], family: familyOf(items[0]), ...tally(items)}))
    .sort((a, b) => b.change - a.change);
  const largestFirst = fate => all.filter(item => item.fate === fate).sort((a, b) => b.size - a.size);
  return {
    from, to, groupedBy,
    total: tally(all),
    categories: groups(item => item[groupedBy].label),
    families: groups(item => `${item[groupedBy].label}\n${familyOf(item)}`),
    added: largestFirst('added'),
    freed: largestFirst('freed'),
  };
}
