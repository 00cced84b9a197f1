// A selection in the map is {block, item?}: an allocation, or else a whole block. This file puts
// one into words, and steps from one to the next.
import {swatched} from './colours.js';
import {nameOf} from './model.js';
import {clamp, counted, formatCount, formatShare, formatSize, quiet} from './text.js';

export const placeOf = ({block, item}) => ({block, offset: item?.offset ?? 0});

export const describeBlock = block =>
  `${block.dedicated ? 'Dedicated block' : 'Block'} ${block.id} of ${block.shelf.name}, ${block.shelf.type}: ` +
  `${formatSize(block.size)}, ${formatShare(block.size - block.free, block.size)} full, ` +
  counted(block.items.length, 'allocation');

// Gives a name, then facts, and last the block.
export function describeItem(item, model) {
  const exact = item.size < 1024 ? '' : ` (${formatCount(item.size)} bytes)`;
  return [
    nameOf(item),
    `${formatSize(item.size)}${exact} at offset ${formatCount(item.offset)}` +
      (item.rounding ? `, and ${formatSize(item.rounding)} of rounding` : ''),
    model.hasCategories && swatched(item.category.colour, item.category.label),
    item.fate && swatched(item.fate, item.fate),
    item.retiring && 'on its way out, once the GPU is done with it',
    quiet(describeBlock(item.block)),
  ].filter(Boolean);
}

// Both of these follow the map's order, stop at its ends, and start at the block `first`.
export function stepBlock(model, selection, direction, first) {
  if (!selection) return {block: first};
  const blocks = model.shelves.flatMap(shelf => shelf.blocks);
  return {block: blocks[clamp(blocks.indexOf(selection.block) + direction, 0, blocks.length - 1)]};
}

export function stepItem(model, selection, direction, first) {
  const blocks = model.shelves.flatMap(shelf => shelf.blocks);
  const {block, item} = selection ?? {block: first};
  const inBlock = block.items[item ? block.items.indexOf(item) + direction : 0];
  if (inBlock) return {block, item: inBlock};
  for (let index = blocks.indexOf(block) + direction; blocks[index]; index += direction) {
    const {items} = blocks[index];
    if (items.length) return {block: blocks[index], item: items.at(direction > 0 ? 0 : -1)};
  }
  return {block, item};
}

// The same allocation or block at another moment, or null. An allocation may have moved, which can
// be followed only if nothing else is like it.
export function findAgain(model, {block, item}) {
  if (!item) {
    const same = model.blocks.find(each => each.id === block.id);
    return same ? {block: same} : null;
  }
  const alike = model.allocations.filter(each =>
    each.size === item.size && each.name === item.name && each.category.id === item.category.id);
  const same = alike.find(each => each.block.id === block.id && each.offset === item.offset) ??
    (item.name && alike.length === 1 && alike[0]);
  return same ? {block: same.block, item: same} : null;
}
