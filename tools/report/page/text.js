// Figures and elements. Text reaches the document only as text nodes, never as markup.

export const MIB = 2 ** 20;
const LONGEST_SHOWN_NAME = 400;

export const byId = id => document.getElementById(id);
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
export const formatCount = new Intl.NumberFormat('en-US').format;
export const counted = (count, noun, plural = noun + 's') =>
  `${formatCount(count)} ${count === 1 ? noun : plural}`;

// As the command line writes it. GiB are not used: they would hide a small change in a large size.
export function formatSize(bytes) {
  const [unit, name] = [[2 ** 40, 'TiB'], [MIB, 'MiB'], [1024, 'KiB']].find(([size]) => bytes >= size) ?? [];
  return unit ? `${(bytes / unit).toFixed(1)}\u00a0${name}` : `${bytes}\u00a0B`;
}

export const formatChange = bytes => ['−', '', '+'][Math.sign(bytes) + 1] + formatSize(Math.abs(bytes));

export function formatShare(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(percent && percent < 10 ? 1 : 0)}%`;
}

// Spells out the characters that would break a line, or reorder the text around a name.
export const spelled = text => text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
  character => '\\u' + character.charCodeAt(0).toString(16).padStart(4, '0'));

// The same, cut to a length that can be shown.
export const plain = text =>
  spelled(text.length > LONGEST_SHOWN_NAME ? text.slice(0, LONGEST_SHOWN_NAME) + '…' : text);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const quiet = text => element('span', {className: 'quiet'}, text);

export const tile = (label, figure, note) => element('div', {}, label, element('b', {}, figure), quiet(note));

// The first index at which `reached` holds, in a list where it then holds to the end.
export function firstWhere(items, reached) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (reached(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// A map from each key to the items that have it, in their order.
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
