// Every block as a row, in an order that the reader picks.
import {bar} from './colours.js';
import {table} from './table.js';
import {byId, element, formatCount, formatShare, formatSize, quiet} from './text.js';

const FIRST_BLOCKS = 12;

// `direction` is that of a first click: 1 for the lowest first.
const BLOCK_COLUMNS = [
  {heading: 'Block', value: block => block.id, direction: 1},
  {heading: 'Allocations', value: block => block.items.length, direction: -1},
  {heading: 'Size', value: block => block.size, direction: -1},
  {heading: 'Free', value: block => block.free, direction: -1},
  {heading: 'Full', value: block => 1 - block.free / (block.size || 1), direction: 1},
];

export class BlockList {
  constructor(map) {
    Object.assign(this, {map, column: BLOCK_COLUMNS.at(-1), direction: 1});
  }

  sortBy(column) {
    this.direction = column === this.column ? -this.direction : column.direction;
    this.column = column;
    this.show(this.model);
    byId('block-table').querySelector('[aria-sort] button').focus();
  }

  heading(column) {
    const heading = element('th', {}, element('button', {onclick: () => this.sortBy(column)}, column.heading));
    if (column === this.column) heading.ariaSort = this.direction > 0 ? 'ascending' : 'descending';
    return heading;
  }

  show(model) {
    this.model = model;
    byId('blocks').hidden = !model.blocks.length;
    const {value} = this.column;
    const sorted = [...model.blocks].sort((a, b) => this.direction * (value(a) - value(b)) || b.size - a.size);
    const rowOf = block => ({
      cells: [
        element('span', {}, `${block.id} `, quiet(`${block.shelf.name}${block.dedicated ? ', dedicated' : ''}`)),
        formatCount(block.items.length), formatSize(block.size), formatSize(block.free),
        formatShare(block.size - block.free, block.size), bar(1 - block.free / block.size)],
      action: () => this.map.reveal({block}),
    });
    byId('block-table').replaceChildren(
      table([...BLOCK_COLUMNS.map(column => this.heading(column)), ''], sorted, rowOf, FIRST_BLOCKS));
  }
}
