// The fourth question: which categories and allocations are largest.

const LARGEST_ALLOCATIONS = 20;
const LARGEST_FAMILIES = 10;

function gather(allocations, labelOf) {
  const groups = new Map();
  for (const item of allocations) {
    const label = labelOf(item);
    if (!groups.has(label)) groups.set(label, {label, live: 0, allocations: 0});
    groups.get(label).live += item.size;
    groups.get(label).allocations++;
  }
  return [...groups.values()];
}

const bandOf = ({size}) => size >= 16 * MIB ? '16 MiB and up' : size >= MIB ? '1 to 16 MiB'
  : size >= 65536 ? '64 KiB to 1 MiB' : size >= 4096 ? '4 to 64 KiB' : 'under 4 KiB';

function showLargest(model, map) {
  const reveal = () => byId('map-panel').scrollIntoView({block: 'center'});
  const searchFor = query => () => {
    byId('search').value = query;
    map.search();
    map.zoomBy(0);
    reveal();
  };
  const ranking = (heading, groups, limit, searchOf) => {
    const ranked = groups.filter(group => group.allocations).sort((a, b) => b.live - a.live);
    return !ranked.length ? '' : table([heading, 'Count', 'Live', ''], ranked.slice(0, limit).map(group => ({
      cells: [withCap(group.label, group), formatCount(group.allocations), formatSize(group.live),
        bar(group.live / model.total.live, group.colour)],
      action: searchOf(group) && searchFor(searchOf(group)),
    })));
  };
  // A program that sets no categories still has domains.
  byId('categories').replaceChildren(model.hasCategories || model.fromVma
    ? ranking('Category', model.categories, Infinity, category => category.name)
    : ranking('Domain', model.domains, Infinity, () => null));
  const families = gather(model.allocations, familyOf);
  byId('families').replaceChildren(families.length > 1
    ? ranking('Name (# is a number)', families, LARGEST_FAMILIES, family => family.label) : '');
  byId('sizes').replaceChildren(ranking('Size', gather(model.allocations, bandOf), Infinity, () => null));

  const largest = [...model.allocations].sort((a, b) => b.size - a.size).slice(0, LARGEST_ALLOCATIONS);
  byId('allocations').replaceChildren(!largest.length
    ? element('p', {className: 'quiet'}, 'No allocations are listed.')
    : table(['Allocation (click to find)', 'Kind', 'Size'], largest.map(item => ({
      cells: [nameOf(item), quiet((item.domain ?? item.category).label.slice(0, 16)), formatSize(item.size)],
      action: () => {
        map.visit(item);
        reveal();
      },
    }))));
}
