// What the chart and the map share: drawing, and a tooltip.
import {byId, element} from './text.js';

// Clears a canvas, and gives a pen that works in CSS pixels, with a look-up of colours.
export function beginDrawing(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext('2d');
  const style = getComputedStyle(canvas);
  const known = new Map();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${style.fontFamily}`;
  pen.textBaseline = 'middle';
  const colourOf = name => {
    if (!known.has(name)) known.set(name, style.getPropertyValue(`--${name}`));
    return known.get(name);
  };
  return {pen, colourOf};
}

export function fitText(pen, text, width) {
  const full = pen.measureText(text).width;
  if (full <= width) return text;
  let length = Math.floor(text.length * width / full);
  while (length > 0 && pen.measureText(text.slice(0, length) + '…').width > width) length--;
  return length > 1 ? text.slice(0, length) + '…' : '';
}

export function pointerIn(canvas, event) {
  const box = canvas.getBoundingClientRect();
  return {x: event.clientX - box.left, y: event.clientY - box.top};
}

// Describes what is under the pointer while that is over a canvas. The canvas's owner calls
// `refresh` whenever it has drawn, since the pointer may then be over something else.
export class Tooltip {
  // `describe` is given {x, y} in the canvas, and gives lines, or null.
  constructor(canvas, describe) {
    Object.assign(this, {canvas, describe, pointer: null, box: byId('tooltip')});
    canvas.addEventListener('pointermove', event => {
      this.pointer = event;
      this.refresh();
    });
    canvas.addEventListener('pointerleave', () => this.dismiss());
    addEventListener('scroll', () => this.dismiss());
    addEventListener('keydown', event => event.key === 'Escape' && this.dismiss());
  }

  dismiss() {
    if (this.pointer) this.box.hidden = true;
    this.pointer = null;
  }

  refresh() {
    const {box, canvas, pointer} = this;
    if (!pointer) return;
    const lines = document.elementFromPoint(pointer.clientX, pointer.clientY) === canvas &&
      this.describe(pointerIn(canvas, pointer));
    box.hidden = !lines;
    if (!lines) return;
    box.replaceChildren(...lines.map(line => element('div', {}, line)));
    box.style.left = '0';
    const beside = (at, size, room) => `${Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
    const room = document.documentElement;
    box.style.left = beside(pointer.clientX, box.offsetWidth, room.clientWidth);
    box.style.top = beside(pointer.clientY, box.offsetHeight, room.clientHeight);
  }
}
