// A snapshot (docs/inspecting.md), linked up for showing: shelves hold blocks, and blocks hold
// allocations. A shelf is the blocks of one domain or pool in one memory type.
import {seriesColour} from './colours.js';
import {formatSize, plain} from './text.js';

export const DEVICE_LOCAL = 1;
const HOST_VISIBLE = 2;
const HOST_CACHED = 8;

export const withCap = (label, owner) => owner.cap ? `${label}, capped at ${formatSize(owner.cap)}` : label;

export function describeType(snapshot, index) {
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

// The model's `live` and `held` are the figures that the run's command printed for the moment, or
// else the snapshot's own. `heldIn` gives held for a part, such as a domain, by the same measure:
// on a real device, a command counts the sizes passed to the driver, and no padding.
export function buildModel(snapshot, moment, run) {
  snapshot.domains.forEach((domain, index) =>
    Object.assign(domain, {label: plain(domain.name), colour: seriesColour(index)}));
  const categories = new Map();
  const addCategory = category => {
    category.label = plain(category.name ?? (category.id ? `category ${category.id}` : 'no category'));
    category.colour = seriesColour(category.id);
    categories.set(category.id, category);
    return category;
  };
  snapshot.categories.forEach(addCategory);

  const blocks = new Map(snapshot.blocks.map(block =>
    [block.id, Object.assign(block, {items: [], live: 0, free: block.size})]));
  snapshot.allocations = snapshot.allocations.map(stored => {
    const {offset, size, rounding = 0, category = 0, retiring = false, name = ''} = stored;
    // Its first allocation may have come while the snapshot was being written.
    if (!categories.has(category)) snapshot.categories.push(addCategory({id: category, live: 0}));
    const block = blocks.get(stored.block);
    const item = {block, offset, size, end: offset + size, rounding, retiring, name, shownName: null, family: null,
      category: categories.get(category), domain: snapshot.domains[block.domain], fate: undefined};
    block.items.push(item);
    block.live += size;
    block.free = Math.max(block.free - size - rounding, 0);
    return item;
  });
  for (const block of snapshot.blocks) block.items.sort((a, b) => a.offset - b.offset);
  const countsPadding = !run || run.simulated;
  const heldIn = usage => usage.held + (countsPadding ? usage.padding : 0);
  return Object.assign(snapshot, {
    moment, countsPadding, heldIn,
    live: moment.live ?? snapshot.total.live,
    held: moment.held ?? heldIn(snapshot.total),
    vacated: moment.vacated ?? 0,
    shelves: gatherShelves(snapshot),
    fromVma: snapshot.converted_from === 'vma',
    hasCategories: snapshot.allocations.some(item => item.category.id) ||
      (!snapshot.allocations.length && snapshot.categories.some(category => category.id && category.allocations)),
  });
}

export const nameOf = item => item.shownName ??= item.name ? plain(item.name) : 'unnamed';

// Names that differ only in their numbers, such as "tree_07" and "tree_12", are one family.
export const familyOf = item => item.family ??= item.name ? plain(item.name.replace(/\d+/g, '#')) : nameOf(item);
