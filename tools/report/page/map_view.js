// The map's window: its scale, how far it is scrolled, and what lies at a point of it. A place is
// {block, offset}, and an anchor a place with the height `y` at which it is to stay.
import {MapLayout} from './map_layout.js';
import {MapPainter} from './map_painter.js';
import {byId, clamp, formatSize, sum} from './text.js';

const VIEW_HEIGHT = 560;
// Browsers cannot scroll through much more.
const TALLEST_MAP = 8e6;

export class MapView {
  constructor() {
    // `wanted` is the scale that the reader zoomed to, in bytes a pixel. It outlasts a model, and
    // is Infinity while the map is to fit.
    Object.assign(this, {frame: byId('map-view'), canvas: byId('map'), wanted: Infinity, layout: null});
  }

  get height() {
    return Math.min(this.layout.height, VIEW_HEIGHT);
  }

  // For new shelves, or a new width.
  fit(shelves) {
    this.shelves = shelves;
    this.width = Math.max(this.frame.clientWidth - 4, 100);
    const height = clamp((2 * shelves.length + 6) * MapLayout.ROW, 380, VIEW_HEIGHT);
    this.coarsest = MapLayout.fitting(shelves, this.width, height);
    this.finest = Math.max(sum(shelves, shelf => shelf.held) / this.width * MapLayout.ROW / TALLEST_MAP, 1);
    this.arrange();
  }

  zoomTo(bytesPerPixel) {
    this.wanted = bytesPerPixel < this.coarsest ? bytesPerPixel : Infinity;
    this.arrange();
  }

  arrange() {
    this.layout = new MapLayout(this.shelves, this.width, Math.min(Math.max(this.wanted, this.finest), this.coarsest));
    byId('map-extent').style.height = `${this.layout.height}px`;
    Object.assign(this.canvas.style, {width: `${this.width}px`, height: `${this.height}px`});
    byId('scale').textContent = `${formatSize(Math.round(this.width * this.layout.bytesPerPixel))} a row.`;
  }

  // Also says whether the point is `inside` that block, and not merely before it.
  placeAt({x, y}) {
    return this.layout.placeAt(this.layout.positionAt(x, y + this.frame.scrollTop));
  }

  // The middle of the place's row, from the top of the window.
  yOf({block, offset}) {
    return this.layout.yOf(this.layout.positionOf(block, offset)) + MapLayout.ROW / 2 - this.frame.scrollTop;
  }

  shows(place) {
    const y = this.yOf(place);
    return y >= MapLayout.ROW / 2 && y <= this.height - MapLayout.ROW / 2;
  }

  anchorAt(place) {
    return {block: place.block, offset: place.offset, y: this.yOf(place)};
  }

  // Without a `y`, the place goes to the middle.
  scrollTo(anchor) {
    this.frame.scrollTop += this.yOf(anchor) - (anchor.y ?? this.height / 2);
  }

  paint(style) {
    new MapPainter(this.canvas, this.layout, this.height, style).paint(Math.round(this.frame.scrollTop));
  }
}
