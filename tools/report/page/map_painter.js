// Draws the rows of the map that are in view, once.
import {beginDrawing, fitText} from './canvas.js';
import {MapLayout} from './map_layout.js';
import {nameOf} from './model.js';
import {counted, firstWhere, formatShare, formatSize} from './text.js';

const BAR_HEIGHT = MapLayout.ROW - 6;
const GHOST_HEIGHT = 5;
// What stands out is drawn at least this wide.
export const LEAST_MARK_WIDTH = 3;

// A path loses its folders first. A stub too short to tell anything is left out.
function fitName(pen, name, width) {
  const wanted = pen.measureText(name).width > width ? name.replace(/^.+\/(?=.)/, '…/') : name;
  const label = fitText(pen, wanted, width);
  return label === wanted || label.length > 10 ? label : '';
}

// `style` has colourOf(item), standsOut(item), isDimmed(item), ghostsOf(block) and `selection`.
// Ghosts are what lay in a block at the other moment of a comparison, and does not at this one.
export class MapPainter {
  constructor(canvas, layout, height, style) {
    Object.assign(this, {layout, height, style, width: layout.width}, beginDrawing(canvas, layout.width, height));
  }

  paint(top) {
    const {layout, width} = this;
    for (let row = Math.floor(top / MapLayout.ROW); row * MapLayout.ROW < top + this.height; row++) {
      this.y = row * MapLayout.ROW - top + 2;
      if (layout.headings.has(row)) this.paintHeading(layout.headings.get(row));
      for (const span of layout.spansBetween(row * width, (row + 1) * width)) this.paintBlock(span, row * width);
    }
  }

  paintHeading(shelf) {
    const {pen, colourOf, y} = this;
    const name = fitText(pen, shelf.name, this.width / 2);
    const indent = pen.measureText(name).width + 10;
    const facts = `${formatSize(shelf.held)} in ${counted(shelf.blocks.length, 'block')}, ` +
      `${formatShare(shelf.live, shelf.held)} live · ${shelf.type}`;
    pen.fillStyle = colourOf('text');
    pen.fillText(name, 0, y + 11);
    pen.fillStyle = colourOf('quiet');
    pen.fillText(fitText(pen, facts, this.width - indent), indent, y + 11);
  }

  fill(colour, from, to, height = BAR_HEIGHT) {
    this.pen.fillStyle = this.colourOf(colour);
    this.pen.fillRect(from, this.y + BAR_HEIGHT - height, to - from, height);
  }

  // It is left open at a side where the range goes on in another row.
  outline(colour, lineWidth, from, to) {
    const [left, right] = [Math.max(from, -4), Math.min(to, this.width + 4)];
    Object.assign(this.pen, {strokeStyle: this.colourOf(colour), lineWidth});
    this.pen.strokeRect(left + 0.5, this.y - lineWidth / 2, Math.max(right - left - 1, 2), BAR_HEIGHT + lineWidth);
  }

  // Paints the part of a block that lies in the row which starts at the position `rowStart`.
  paintBlock({block, start, end, scale}, rowStart) {
    const {style, width} = this;
    const xOf = offset => start - rowStart + offset * scale;
    const inRow = items => items
      .slice(firstWhere(items, item => xOf(item.end) > 0), firstWhere(items, item => xOf(item.offset) >= width))
      .map(item => ({item, from: Math.max(xOf(item.offset), 0), to: Math.min(xOf(item.end), width)}));
    const pieces = inRow(block.items);
    this.fill('free', Math.max(xOf(0), 0), Math.min(end - rowStart, width));
    this.paintPieces(pieces);
    const widened = (from, to) => [from, Math.min(Math.max(to, from + LEAST_MARK_WIDTH), Math.ceil(end) - rowStart)];
    for (const {item, from, to} of pieces)
      if (to - from < LEAST_MARK_WIDTH && style.standsOut(item)) this.fill(style.colourOf(item), ...widened(from, to));
    for (const {item, from, to} of inRow(style.ghostsOf(block)))
      this.fill(item.fate, ...widened(from, to), GHOST_HEIGHT);

    this.outline('edge', 1, xOf(0), Math.ceil(end) - rowStart);
    if (style.selection?.block !== block) return;
    const {offset, end: last} = style.selection.item ?? {offset: 0, end: block.size};
    if (xOf(last) >= 0 && xOf(offset) < width) this.outline('text', 2.5, xOf(offset), xOf(last));
  }

  // Neighbours too narrow to tell apart are drawn as one run, which keeps drawing quick.
  paintPieces(pieces) {
    const {pen, style} = this;
    let run = null;
    const endRun = () => {
      if (!run) return;
      pen.globalAlpha = run.alpha;
      this.fill(run.colour, run.from, run.to);
      pen.globalAlpha = 1;
      run = null;
    };
    for (const {item, from, to} of pieces) {
      const colour = style.colourOf(item);
      const dimmed = style.isDimmed(item);
      const alpha = dimmed ? 0.2 : item.retiring ? 0.5 : 1;
      const wide = to - from >= 4;
      if (run && (wide || run.colour !== colour || run.alpha !== alpha || from - run.to > 0.1)) endRun();
      run ??= {from, colour, alpha};
      run.to = to;
      if (!wide) continue;
      if (item.end < item.block.size && to < this.width) run.to -= 0.75;
      endRun();
      if (item.name && to - from > 44 && !dimmed) {
        pen.fillStyle = this.colourOf(item.retiring ? 'text' : 'on-series');
        pen.fillText(fitName(pen, nameOf(item), to - from - 8), from + 4, this.y + BAR_HEIGHT / 2 + 1);
      }
    }
    endRun();
  }
}
