// Figures and elements. Text reaches the document only as text nodes, never as markup.

const MIB = 2 ** 20;
const LONGEST_SHOWN_NAME = 400;

const byId = id => document.getElementById(id);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const formatCount = new Intl.NumberFormat('en-US').format;
const counted = (count, noun, plural = noun + 's') =>
  `${formatCount(count)} ${count === 1 ? noun : plural}`;

function formatSize(bytes) {
  const unit = bytes < 1024 ? 0 : Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  const decimals = unit === 0 ? 0 : unit < 3 ? 1 : 2;
  const name = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'][unit];
  return `${(bytes / 1024 ** unit).toFixed(decimals)}\u00a0${name}`;
}

function formatShare(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(percent && percent < 10 ? 1 : 0)}%`;
}

// Spells out the characters that would break a line, or reorder the text around a name.
function plain(text) {
  const cut = text.length > LONGEST_SHOWN_NAME ? text.slice(0, LONGEST_SHOWN_NAME) + '…' : text;
  return cut.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    character => '\\u' + character.charCodeAt(0).toString(16).padStart(4, '0'));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const quiet = text => element('span', {className: 'quiet'}, text);

// Colours are named by the style sheet's variables, so that they follow light and dark.
const SERIES_COLOURS = 10;
const seriesColour = index => `series-${index % SERIES_COLOURS}`;

function tinted(made, colour) {
  made.style.background = `var(--${colour})`;
  return made;
}

const swatched = (colour, ...text) =>
  element('span', {}, tinted(element('i', {className: 'swatch'}), colour), ...text);

function segment(share, colour) {
  const made = tinted(element('span', {}), colour);
  made.style.width = `${clamp(100 * share || 0, 0, 100)}%`;
  return made;
}

const bar = (share, colour = 'live') => element('div', {className: 'bar'}, segment(share, colour));

// A row is {cells, action}. Its first cell is a name, which takes the room that the others leave.
function table(headings, rows) {
  const makeRow = ({cells: [name, ...figures], action}) => {
    const first = element('td', {className: 'name'}, name);
    first.title = first.textContent;
    const row = element('tr', {}, first, ...figures.map(figure => element('td', {}, figure)));
    if (action) {
      row.tabIndex = 0;
      row.onclick = action;
      row.onkeydown = event => void (event.key === 'Enter' && action());
    }
    return row;
  };
  return element('table', {},
    element('thead', {}, element('tr', {}, ...headings.map(text => element('th', {}, text)))),
    element('tbody', {}, ...rows.map(makeRow)));
}

function showTooltip(event, lines) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map(line => element('div', {}, line)));
  tooltip.style.left = '0';
  const beside = (pointer, size, room) =>
    `${Math.max(4, pointer + 14 + size < room ? pointer + 14 : pointer - 14 - size)}px`;
  const room = document.documentElement;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, room.clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, room.clientHeight);
}

// Clears a canvas, and gives a pen that works in CSS pixels, with a look-up of colours.
function beginDrawing(canvas, width, height) {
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

function fitText(pen, text, width) {
  const full = pen.measureText(text).width;
  if (full <= width) return text;
  let length = Math.floor(text.length * width / full);
  while (length > 0 && pen.measureText(text.slice(0, length) + '…').width > width) length--;
  return length > 1 ? text.slice(0, length) + '…' : '';
}

function pointerIn(canvas, event) {
  const box = canvas.getBoundingClientRect();
  return {x: event.clientX - box.left, y: event.clientY - box.top};
}

// The first index at which `reached` holds, in a list where it then holds to the end.
function firstWhere(items, reached) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (reached(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
