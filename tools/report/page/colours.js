// Colours are named by the style sheet's variables, so that they follow light and dark.
import {clamp, element} from './text.js';

const FIRST_SERIES = [
  [152, 163, 181], [79, 191, 159], [106, 163, 238], [233, 138, 168], [181, 150, 230],
  [224, 187, 69], [88, 196, 216], [163, 196, 90], [230, 154, 107], [201, 165, 139],
];
// As many as a program can have categories.
const SERIES_COLOURS = 64;

// After the first ten, each is the colour furthest from all before it, among those on which dark
// text can be read and which cannot be taken for the grey of free space.
export function defineSeriesColours() {
  const levels = [40, 75, 110, 145, 180, 215, 250];
  const candidates = levels.flatMap(red => levels.flatMap(green => levels.map(blue => [red, green, blue])))
    .filter(([red, green, blue]) => 0.3 * red + 0.6 * green + 0.1 * blue > 125)
    .filter(colour => Math.max(...colour) - Math.min(...colour) > 60);
  const series = [...FIRST_SERIES];
  const room = colour => Math.min(...series.map(taken => Math.hypot(...taken.map((level, at) => level - colour[at]))));
  while (series.length < SERIES_COLOURS) {
    const rooms = candidates.map(room);
    series.push(candidates[rooms.indexOf(Math.max(...rooms))]);
  }
  series.forEach((colour, index) =>
    document.documentElement.style.setProperty(`--series-${index}`, `rgb(${colour})`));
}

export const seriesColour = index => `series-${index % SERIES_COLOURS}`;

function tinted(made, colour) {
  made.style.background = `var(--${colour})`;
  return made;
}

export const swatched = (colour, ...text) =>
  element('span', {}, tinted(element('i', {className: 'swatch'}), colour), ...text);

export function segment(share, colour) {
  const made = tinted(element('span', {}), colour);
  made.style.width = `${clamp(100 * share || 0, 0, 100)}%`;
  return made;
}

export const bar = (share, colour = 'live') => element('div', {className: 'bar'}, segment(share, colour));
