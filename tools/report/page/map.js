// What each block holds: the map, with its search, its selection and its colours.
import {Tooltip, pointerIn} from './canvas.js';
import {swatched} from './colours.js';
import {LEAST_MARK_WIDTH} from './map_painter.js';
import {MapView} from './map_view.js';
import {search} from './search.js';
import {describeBlock, describeItem, findAgain, placeOf, stepBlock, stepItem} from './selection.js';
import {byId, clamp, counted, element, firstWhere, formatCount, formatSize, quiet, sum} from './text.js';

const isChanged = item => item.fate === 'added' || item.fate === 'freed';

export class BlockMap {
  constructor() {
    Object.assign(this, {view: new MapView(), model: null, selection: null, found: null, matches: null});
    const {frame, canvas} = this.view;
    this.tooltip = new Tooltip(canvas, point => this.describe(point));
    frame.onscroll = () => this.draw();
    frame.onkeydown = event => this.onKey(event);
    canvas.onclick = event => this.select(this.selectionAt(pointerIn(canvas, event)));
    const anchorOf = event => this.view.anchorAt(this.view.placeAt(pointerIn(canvas, event)));
    canvas.ondblclick = event => this.zoomBy(event.shiftKey ? 1 / 4 : 4, anchorOf(event));
    canvas.addEventListener('wheel', event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), anchorOf(event));
    }, {passive: false});
    byId('zoom-in').onclick = () => this.zoomBy(2);
    byId('zoom-out').onclick = () => this.zoomBy(1 / 2);
    byId('zoom-fit').onclick = () => this.zoomBy(0);
    byId('colouring').onchange = () => {
      this.recolour();
      this.draw();
    };
    byId('search').oninput = () => {
      this.search();
      this.draw();
    };
    byId('search').onkeydown = event => {
      if (event.key === 'Enter') this.visitMatch(event.shiftKey ? -1 : 1);
    };
  }

  onKey(event) {
    const step = (stepper, direction) => () => {
      this.select(stepper(this.model, this.selection, direction, this.view.placeAt({x: 0, y: 0}).block));
      const place = placeOf(this.selection);
      if (!this.view.shows(place)) this.view.scrollTo(place);
    };
    const action = new Map([
      ['ArrowLeft', step(stepItem, -1)], ['ArrowRight', step(stepItem, 1)],
      ['ArrowUp', step(stepBlock, -1)], ['ArrowDown', step(stepBlock, 1)],
      ['+', () => this.zoomBy(2)], ['=', () => this.zoomBy(2)], ['-', () => this.zoomBy(1 / 2)],
      ['0', () => this.zoomBy(0)], ['Escape', () => this.select(null)],
      ['Enter', () => this.visitMatch(event.shiftKey ? -1 : 1)],
    ]).get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // The scale, the place in view, the selection and the search all carry over from the model
  // before. `other` is the model that this one is compared with, if any.
  show(model, other) {
    const anchor = this.model?.blocks.length ? this.anchorInView() : this.restingAnchor;
    const followsSelection = this.selection && this.view.shows(placeOf(this.selection));
    const beginsComparing = other && !this.other;
    Object.assign(this, {model, other, restingAnchor: anchor});
    this.selection &&= findAgain(model, this.selection);
    this.ghosts = new Map(other?.blocks.map(block => [block.id, block.items.filter(isChanged)]));

    byId('map-panel').hidden = !model.blocks.length;
    byId('map-summary').textContent = this.summarise();
    if (!model.blocks.length) return;
    this.view.fit(model.shelves);
    if (followsSelection && this.selection) this.view.scrollTo({...placeOf(this.selection), y: anchor.y});
    else if (anchor && this.view.wanted < Infinity) this.view.scrollTo(this.nearestTo(anchor));
    this.offerColourings(beginsComparing);
    this.recolour();
    this.search();
    this.draw();
  }

  summarise() {
    const {blocks, total} = this.model;
    if (blocks.length)
      return `${counted(blocks.length, 'block')} to one scale. Each outline is one VkDeviceMemory.`;
    return total.blocks ? 'This dump has no map. Pass VK_TRUE as detailedMap to vmaBuildStatsString.'
      : 'No blocks are held.';
  }

  // An anchor of another model, in the same block, or else the one that was made closest to it.
  nearestTo({block: {id}, offset, y}) {
    const block = this.model.blocks.reduce((a, b) => Math.abs(b.id - id) < Math.abs(a.id - id) ? b : a);
    return {block, offset: Math.min(offset, block.size), y};
  }

  // The selection if it is in view, and otherwise the middle.
  anchorInView() {
    const {view, selection} = this;
    const selected = selection && view.shows(placeOf(selection));
    return view.anchorAt(selected ? placeOf(selection) : view.placeAt({x: view.width / 2, y: view.height / 2}));
  }

  resize() {
    if (!this.model.blocks.length) return;
    const anchor = this.anchorInView();
    this.view.fit(this.model.shelves);
    this.view.scrollTo(anchor);
    this.draw();
  }

  // A factor of zero fits the map. Without an anchor, the selection is kept in view, or brought back.
  zoomBy(factor, anchor) {
    const {view, selection} = this;
    anchor ??= selection && !view.shows(placeOf(selection)) ? placeOf(selection) : this.anchorInView();
    view.zoomTo(view.layout.bytesPerPixel / factor);
    view.scrollTo(anchor);
    if (!factor && !selection) view.frame.scrollTop = 0;
    this.draw();
  }

  select(selection) {
    this.selection = selection;
    this.showSelection();
    this.draw();
  }

  // Selects, and zooms until an allocation has room for its name, or a block takes a few rows.
  visit(selection) {
    const {view} = this;
    const {block, item} = selection;
    view.zoomTo(item ? Math.max(item.size, 1) / Math.min(240, view.width / 2) : block.size / (3 * view.width));
    view.scrollTo(placeOf(selection));
    this.select(selection);
  }

  visitMatch(direction) {
    const {matches = [], block} = this.found ?? {};
    const index = matches.indexOf(this.selection?.item);
    if (block && this.selection?.block !== block) {
      this.visit({block});
    } else if (matches.length) {
      const item = index < 0 ? matches.at(direction > 0 ? 0 : -1) : matches.at((index + direction) % matches.length);
      this.visit({block: item.block, item});
    }
  }

  // The next two are for links from elsewhere on the page, and bring the reader to the map.
  reveal(selection) {
    if (selection.item && this.matches && !this.matches.has(selection.item)) this.setQuery('');
    this.visit(selection);
    this.takeFocus();
  }

  find(query) {
    this.selection = null;
    this.setQuery(query);
    this.zoomBy(0);
    this.takeFocus();
  }

  takeFocus() {
    byId('map-panel').scrollIntoView();
    this.view.frame.focus({preventScroll: true});
  }

  setQuery(query) {
    byId('search').value = query;
    this.search();
  }

  search() {
    this.found = search(this.model, byId('search').value);
    this.matches = this.found && new Set(this.found.matches);
    this.showSelection();
  }

  describeMatches() {
    if (!this.found) return '';
    const {matches, block} = this.found;
    if (!matches.length) return block && !block.items.length ? `Block ${block.id} is empty. Enter visits it.` : 'No match';
    const all = `${counted(matches.length, 'match', 'matches')}, ${formatSize(sum(matches, item => item.size))}`;
    const index = matches.indexOf(this.selection?.item);
    return index < 0 ? `${all}. Enter visits them.` : `${formatCount(index + 1)} of ${all}`;
  }

  showSelection() {
    const {block, item} = this.selection ?? {};
    byId('matches').textContent = this.describeMatches();
    if (item) {
      const [name, ...facts] = describeItem(item, this.model);
      const where = facts.pop();
      byId('selection').replaceChildren(
        element('div', {}, element('b', {}, name), ...facts.flatMap(fact => [' · ', fact])), where);
    } else {
      byId('selection').replaceChildren(block ? element('b', {}, describeBlock(block))
        : quiet('Nothing is selected. Click the map, or focus it: ← and → go through allocations, ↑ and ↓ ' +
          'through blocks, and +, − and 0 zoom.'));
    }
  }

  offerColourings(beginsComparing) {
    const list = byId('colouring');
    const {domains, hasCategories} = this.model;
    const offered = {domain: domains.length, category: hasCategories || !domains.length, change: this.other};
    const options = [...list.options];
    for (const option of options) option.hidden = option.disabled = !offered[option.value];
    if (beginsComparing) list.value = 'change';
    if (!offered[list.value]) list.value = options.find(option => !option.hidden).value;
    list.hidden = options.filter(option => !option.hidden).length < 2;
  }

  legend() {
    if (this.colouring !== 'change') {
      const kinds = this.colouring === 'domain' ? this.model.domains : this.model.categories;
      return kinds.filter(kind => kind.live).sort((a, b) => b.live - a.live).map(kind => swatched(kind.colour, kind.label));
    }
    const {title, order} = this.other.moment;
    const legend = this.model.moment.order > order
      ? [swatched('added', `added since “${title}”`), swatched('freed', 'freed, as a strip where it lay')]
      : [swatched('freed', `freed by “${title}”`), swatched('added', 'added, as a strip where it will lie')];
    return [...legend, swatched('kept', 'kept')];
  }

  recolour() {
    this.colouring = byId('colouring').value;
    byId('map-legend').replaceChildren(...this.legend(), swatched('free', 'free'));
  }

  standsOut(item) {
    return this.matches ? this.matches.has(item) : this.colouring === 'change' && isChanged(item);
  }

  // What stands out is drawn wider than it is, and so is as easy to point at.
  selectionAt(point) {
    const {block, offset, inside} = this.view.placeAt(point);
    if (!inside) return null;
    const {items} = block;
    const reach = LEAST_MARK_WIDTH * this.view.layout.bytesPerPixel;
    const next = firstWhere(items, item => item.offset > offset);
    const near = items.slice(firstWhere(items, item => item.offset > offset - reach), next)
      .findLast(item => this.standsOut(item));
    const taken = next ? items[next - 1].end + items[next - 1].rounding : 0;
    return {block, item: near ?? (offset < taken ? items[next - 1] : undefined),
      hole: {offset: taken, size: (items[next]?.offset ?? block.size) - taken}};
  }

  describe(point) {
    const {block, item, hole} = this.selectionAt(point) ?? {};
    if (!block) return null;
    return item ? describeItem(item, this.model)
      : ['Free', `${formatSize(hole.size)} at offset ${formatCount(hole.offset)}`, quiet(describeBlock(block))];
  }

  draw() {
    if (!this.model.blocks.length) return;
    const byChange = this.colouring === 'change';
    this.view.paint({
      selection: this.selection,
      colourOf: item => byChange ? item.fate ?? 'kept' : item[this.colouring].colour,
      standsOut: item => this.standsOut(item),
      isDimmed: item => this.matches && !this.matches.has(item),
      ghostsOf: block => (byChange && !this.matches && this.ghosts.get(block.id)) || [],
    });
    this.tooltip.refresh();
  }
}
