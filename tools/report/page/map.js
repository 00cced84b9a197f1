// The third question: what each block holds. Only the rows in view are drawn.

class BlockMap {
  static HEIGHT = 560;
  static BAR = MapLayout.ROW - 6;
  // Browsers cannot scroll through much more.
  static TALLEST = 8e6;
  static LEGEND_ENTRIES = 16;

  constructor() {
    this.view = byId('map-view');
    this.canvas = byId('map');
    this.view.onscroll = () => this.draw();
    this.canvas.onpointermove = this.canvas.onclick = event => showTooltip(event, this.describe(event));
    this.canvas.onpointerleave = event => showTooltip(event, null);
    this.canvas.ondblclick = event => this.zoomBy(event.shiftKey ? 1 / 4 : 4, pointerIn(this.canvas, event));
    this.canvas.addEventListener('wheel', event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), pointerIn(this.canvas, event));
    }, {passive: false});
    byId('zoom-in').onclick = () => this.zoomBy(2);
    byId('zoom-out').onclick = () => this.zoomBy(1 / 2);
    byId('zoom-fit').onclick = () => this.zoomBy(0);
    byId('colouring').onchange = () => this.recolour();
    byId('search').oninput = () => this.search();
    byId('search').onkeydown = event => {
      if (event.key === 'Enter') this.visitMatch(event.shiftKey ? -1 : 1);
    };
  }

  show(model) {
    Object.assign(this, {model, zoom: 1, marked: null, layout: null});
    byId('map-panel').hidden = !model.blocks.length;
    byId('map-summary').textContent = model.blocks.length
      ? `${counted(model.blocks.length, 'block')} to one scale. Each outline is one VkDeviceMemory, and grey is free.`
      : model.total.blocks ? 'This dump has no map. Pass VK_TRUE as detailedMap to vmaBuildStatsString.'
        : 'No blocks are held.';
    byId('colouring').hidden = !model.hasCategories || !model.domains.length;
    this.view.scrollTop = 0;
    this.recolour();
    this.search();
    this.resize();
  }

  resize() {
    if (!this.model.blocks.length) return;
    this.width = Math.max(this.view.clientWidth - 4, 100);
    const {shelves} = this.model;
    const height = clamp((2 * shelves.length + 6) * MapLayout.ROW, 380, BlockMap.HEIGHT);
    this.fitted = MapLayout.fitting(shelves, this.width, height);
    this.arrange();
    this.draw();
  }

  arrange() {
    const {shelves} = this.model;
    const finest = sum(shelves, shelf => shelf.held) / this.width * MapLayout.ROW / BlockMap.TALLEST;
    this.zoom = clamp(this.zoom, 1, this.fitted / Math.max(finest, 1));
    this.layout = new MapLayout(shelves, this.width, this.fitted / this.zoom);
    byId('map-extent').style.height = `${this.layout.height}px`;
    byId('scale').textContent = `${formatSize(this.width * this.layout.bytesPerPixel)} a row.`;
  }

  // Keeps the byte under `pointer` at the same height.
  zoomBy(factor, pointer = {x: this.width / 2, y: this.view.clientHeight / 2}) {
    const place = this.layout.placeAt(this.layout.positionAt(pointer.x, this.view.scrollTop + pointer.y));
    this.zoom *= factor;
    this.arrange();
    this.scrollTo(place, factor ? pointer.y : Infinity);
  }

  scrollTo({block, offset}, y) {
    const row = this.layout.yOf(this.layout.positionOf(block, offset));
    this.view.scrollTop = Math.max(row + MapLayout.ROW / 2 - y, 0);
    this.draw();
  }

  // Zooms until the allocation has room for its name, and outlines it.
  visit(item) {
    this.marked = item;
    this.zoom = this.fitted / (Math.max(item.size, 1) / Math.min(240, this.width / 2));
    this.arrange();
    this.scrollTo(item, this.view.clientHeight / 2);
  }

  visitMatch(step) {
    const count = this.matches?.length;
    if (!count) return;
    const index = this.matches.indexOf(this.marked);
    this.visit(this.matches[index < 0 ? 0 : (index + step + count) % count]);
  }

  // In a query, # stands for any number, as it does in the names of families.
  search() {
    const query = byId('search').value;
    const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/#+/g, '(?:#+|(?<!\\d)\\d+)'), 'i');
    const categories = new Set(this.model.categories.filter(({name}) => name && pattern.test(plain(name))));
    const matches = item => categories.has(item.category) || pattern.test(nameOf(item)) ||
      (item.name.length > LONGEST_SHOWN_NAME && pattern.test(item.name));
    for (const item of this.model.allocations) item.matches = !!query && matches(item);
    this.matches = query
      ? this.model.allocations.filter(item => item.matches).sort((a, b) => b.size - a.size) : null;
    this.marked = null;
    byId('matches').textContent = !query ? '' : !this.matches.length ? 'No match'
      : `${counted(this.matches.length, 'match', 'matches')}, ` +
        `${formatSize(sum(this.matches, item => item.size))}. Enter visits them, largest first.`;
    this.draw();
  }

  recolour() {
    const {domains, categories, hasCategories} = this.model;
    this.colouring = !domains.length || (hasCategories && byId('colouring').value === 'category')
      ? 'category' : 'domain';
    const kinds = (this.colouring === 'domain' ? domains : categories).filter(kind => kind.live)
      .sort((a, b) => b.live - a.live).slice(0, BlockMap.LEGEND_ENTRIES);
    byId('map-legend').replaceChildren(...kinds.map(kind => swatched(kind.colour, kind.label)),
      swatched('free', 'free'));
    this.draw();
  }

  describe(event) {
    const {x, y} = pointerIn(this.canvas, event);
    const {block, offset, inside} = this.layout.placeAt(this.layout.positionAt(x, y + this.view.scrollTop));
    if (!inside) return null;
    const index = firstWhere(block.items, each => each.offset > offset);
    const [before, after] = [block.items[index - 1], block.items[index]];
    const where = quiet(`${block.dedicated ? 'Dedicated block' : 'Block'} ${block.id} of ${block.shelf.name}, ` +
      `${block.shelf.type}\n${formatSize(block.size)}, ${formatShare(block.live, block.size)} live, ` +
      counted(block.items.length, 'allocation'));
    // A match is drawn wider than it is, and so should be as easy to point at.
    const reach = 2 * this.layout.bytesPerPixel;
    const near = this.matches && block.items.slice(firstWhere(block.items, each => each.end > offset - reach), index)
      .findLast(each => each.matches);
    const taken = before ? before.end + before.rounding : 0;
    const item = near || (offset < taken && before);
    if (!item)
      return ['Free', `${formatSize((after?.offset ?? block.size) - taken)} at offset ${formatCount(taken)}`, where];
    return [nameOf(item),
      `${formatSize(item.size)} at offset ${formatCount(item.offset)}` +
        (item.rounding ? `, and ${formatSize(item.rounding)} of rounding` : ''),
      this.model.hasCategories && swatched(item.category.colour, item.category.label),
      item.retiring && 'On its way out, once the GPU is done with it', where].filter(Boolean);
  }

  // A path loses its folders first. A stub too short to tell anything is left out.
  static labelOf(pen, name, width) {
    const wanted = pen.measureText(name).width > width ? name.replace(/^.+\/(?=.)/, '…/') : name;
    const label = fitText(pen, wanted, width);
    return label === wanted || label.length > 10 ? label : '';
  }

  // Neighbours too narrow to tell apart are drawn as one run, which keeps drawing quick.
  drawItems({pen, colourOf}, {block, start, scale}, rowStart, y) {
    const height = BlockMap.BAR;
    const xOf = offset => start - rowStart + offset * scale;
    const items = block.items.slice(firstWhere(block.items, item => xOf(item.end) > 0),
      firstWhere(block.items, item => xOf(item.offset) >= this.width));
    let run = null;
    const endRun = () => {
      if (!run) return;
      pen.globalAlpha = run.alpha;
      pen.fillStyle = colourOf(run.colour);
      pen.fillRect(run.from, y, run.to - run.from, height);
      run = null;
    };
    for (const item of items) {
      const from = Math.max(xOf(item.offset), 0);
      const to = Math.min(xOf(item.end), this.width);
      const colour = item[this.colouring].colour;
      const alpha = this.matches && !item.matches ? 0.2 : item.retiring ? 0.5 : 1;
      const wide = to - from >= 4;
      if (run && (wide || run.colour !== colour || run.alpha !== alpha || from - run.to > 0.1)) endRun();
      run ??= {from, colour, alpha};
      run.to = item.matches ? Math.max(to, from + 2) : to;
      if (!wide) continue;
      if (item.end < block.size && to < this.width) run.to -= 0.75;
      endRun();
      if (item.name && to - from > 44 && alpha > 0.2) {
        pen.globalAlpha = 1;
        pen.fillStyle = colourOf(item.retiring ? 'text' : 'on-series');
        pen.fillText(BlockMap.labelOf(pen, nameOf(item), to - from - 8), from + 4, y + height / 2 + 1);
      }
    }
    endRun();
    pen.globalAlpha = 1;
    if (items.includes(this.marked)) {
      const from = Math.max(xOf(this.marked.offset), 1);
      Object.assign(pen, {strokeStyle: colourOf('text'), lineWidth: 2});
      pen.strokeRect(from, y - 1, Math.min(xOf(this.marked.end), this.width - 1) - from, height + 2);
    }
  }

  drawHeading({pen, colourOf}, shelf, y) {
    const name = fitText(pen, shelf.name, this.width / 2);
    const indent = pen.measureText(name).width + 10;
    const facts = `${formatSize(shelf.held)} in ${counted(shelf.blocks.length, 'block')}, ` +
      `${formatShare(shelf.live, shelf.held)} live · ${shelf.type}`;
    pen.fillStyle = colourOf('text');
    pen.fillText(name, 0, y + 11);
    pen.fillStyle = colourOf('quiet');
    pen.fillText(fitText(pen, facts, this.width - indent), indent, y + 11);
  }

  draw() {
    if (!this.layout) return;
    const {layout, width} = this;
    const height = Math.min(layout.height, BlockMap.HEIGHT);
    Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
    const drawing = beginDrawing(this.canvas, width, height);
    const top = Math.round(this.view.scrollTop);
    for (let row = Math.floor(top / MapLayout.ROW); row * MapLayout.ROW < top + height; row++) {
      const y = row * MapLayout.ROW - top + 2;
      if (layout.headings.has(row)) this.drawHeading(drawing, layout.headings.get(row), y);
      for (const span of layout.spansBetween(row * width, (row + 1) * width)) {
        const from = Math.max(span.start - row * width, 0);
        drawing.pen.fillStyle = drawing.colourOf('free');
        drawing.pen.fillRect(from, y, Math.min(span.end - row * width, width) - from, BlockMap.BAR);
        this.drawItems(drawing, span, row * width, y);
        // Left open at the side where a block goes on in another row.
        const left = Math.max(span.start - row * width, -2);
        const right = Math.min(Math.ceil(span.end) - row * width, width + 2);
        Object.assign(drawing.pen, {strokeStyle: drawing.colourOf('edge'), lineWidth: 1});
        drawing.pen.strokeRect(left + 0.5, y - 0.5, right - left - 1, BlockMap.BAR + 1);
      }
    }
  }
}
