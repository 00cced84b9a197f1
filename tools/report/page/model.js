// A snapshot (docs/inspecting.md), linked up for showing: shelves hold blocks, and blocks hold
// allocations. A shelf is the blocks of one domain or pool in one memory type.

const DEVICE_LOCAL = 1;
const HOST_VISIBLE = 2;
const HOST_CACHED = 8;

// What the driver charges, and the part of it that nobody asked for.
const charged = usage => usage.held + usage.padding;
const wasted = usage => Math.max(charged(usage) - usage.live, 0);

function describeType(snapshot, index) {
  const flags = snapshot.types[index].flags;
  const words = [[DEVICE_LOCAL, 'device-local'], [HOST_VISIBLE, 'host-visible'], [HOST_CACHED, 'cached']]
    .filter(([bit]) => flags & bit).map(([, word]) => word);
  return `type ${index} (${words.join(', ') || 'host'})`;
}

function gatherShelves(snapshot) {
  const poolNames = new Map(snapshot.blocks.filter(block => block.pool_name)
    .map(block => [block.pool, plain(block.pool_name)]));
  const shelves = new Map();
  for (const block of snapshot.blocks) {
    const domain = snapshot.domains[block.domain];
    const key = `${domain ? block.domain : ''}/${block.pool || 0}/${block.type}`;
    if (!shelves.has(key)) {
      const name = block.pool ? `pool ${poolNames.get(block.pool) ?? block.pool}`
        : domain ? plain(domain.name) : 'default pool';
      shelves.set(key, {name, type: describeType(snapshot, block.type), blocks: [], held: 0, live: 0});
    }
    block.shelf = shelves.get(key);
    block.shelf.blocks.push(block);
    block.shelf.held += block.size;
    block.shelf.live += block.live;
  }
  for (const shelf of shelves.values())
    shelf.blocks.sort((a, b) => !!a.dedicated - !!b.dedicated || a.id - b.id);
  return [...shelves.values()].sort((a, b) => b.held - a.held);
}

function buildModel(snapshot) {
  snapshot.domains.forEach((domain, index) =>
    Object.assign(domain, {label: plain(domain.name), colour: seriesColour(index)}));
  const categories = new Map();
  const addCategory = category => categories.set(category.id, Object.assign(category, {
    label: plain(category.name ?? (category.id ? `category ${category.id}` : 'no category')),
    colour: seriesColour(category.id),
  }));
  snapshot.categories.forEach(addCategory);

  const blocks = new Map(snapshot.blocks.map(block =>
    [block.id, Object.assign(block, {items: [], live: 0})]));
  snapshot.allocations = snapshot.allocations.map(stored => {
    const {offset, size, rounding = 0, category = 0, retiring = false, name = ''} = stored;
    // Its first allocation may have come while the snapshot was being written.
    if (!categories.has(category)) addCategory({id: category});
    const block = blocks.get(stored.block);
    const item = {block, offset, size, end: offset + size, rounding, retiring, name, shownName: null,
      category: categories.get(category), domain: snapshot.domains[block.domain], matches: false};
    block.items.push(item);
    block.live += size;
    return item;
  });
  for (const block of snapshot.blocks) block.items.sort((a, b) => a.offset - b.offset);
  return Object.assign(snapshot, {
    shelves: gatherShelves(snapshot),
    fromVma: snapshot.converted_from === 'vma',
    hasCategories: snapshot.categories.some(category => category.id && category.allocations),
  });
}

const nameOf = item => item.shownName ??= item.name ? plain(item.name) : 'unnamed';

// Names that differ only in their numbers, such as "tree_07" and "tree_12", are one family.
const familyOf = item => item.name ? plain(item.name.replace(/\d+/g, '#')) : nameOf(item);
