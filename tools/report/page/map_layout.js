// Blocks flow like words: all to one scale, left to right, wrapping into rows, with a heading for
// each shelf. A position counts pixels along the flow, so its row is position / width.
import {clamp, firstWhere, sum} from './text.js';

export class MapLayout {
  static ROW = 24;
  static GAP = 6;
  static NARROWEST = 3;

  constructor(shelves, width, bytesPerPixel) {
    Object.assign(this, {width, bytesPerPixel, headings: new Map(), spans: []});
    const nextRow = position => Math.ceil(position / width) * width;
    let position = 0;
    for (const shelf of shelves) {
      this.headings.set(position / width, shelf);
      position += width;
      for (const block of shelf.blocks) {
        const length = Math.max(block.size / bytesPerPixel, MapLayout.NARROWEST);
        if (length < width / 8 && position % width + length > width) position = nextRow(position);
        this.spans.push({block, start: position, end: position + length, scale: length / (block.size || 1)});
        position = Math.ceil(position + length);
        position = Math.min(position + MapLayout.GAP, nextRow(position));
      }
      position = nextRow(position);
    }
    this.height = position / width * MapLayout.ROW;
  }

  // The finest scale that fits in `height`, or where headings and gaps alone fill that, a scale
  // that adds about as much again.
  static fitting(shelves, width, height) {
    const finest = Math.max(sum(shelves, shelf => shelf.held), 1) / (width * height / MapLayout.ROW);
    for (let bytesPerPixel = finest; bytesPerPixel < 4 * finest; bytesPerPixel *= 1.1)
      if (new MapLayout(shelves, width, bytesPerPixel).height <= height) return bytesPerPixel;
    return 2 * finest;
  }

  positionAt(x, y) {
    return Math.floor(y / MapLayout.ROW) * this.width + clamp(x, 0, this.width - 0.01);
  }

  yOf(position) {
    return Math.floor(position / this.width) * MapLayout.ROW;
  }

  positionOf(block, offset) {
    const span = this.spans.find(each => each.block === block);
    return Math.min(span.start + offset * span.scale, span.end - 0.01);
  }

  spansBetween(from, to) {
    return this.spans.slice(firstWhere(this.spans, span => span.end > from),
      firstWhere(this.spans, span => span.start >= to));
  }

  // The byte at a position, or else the nearest after it.
  placeAt(position) {
    const span = this.spans[firstWhere(this.spans, each => each.end > position)] ?? this.spans.at(-1);
    return {block: span.block, offset: clamp((position - span.start) / span.scale, 0, span.block.size),
      inside: position >= span.start && position < span.end};
  }
}
