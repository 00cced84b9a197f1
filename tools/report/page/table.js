// Tables whose rows can be chosen, by pointer or keyboard, and which show a long list by degrees.
import {element, formatCount} from './text.js';

const ROWS_ADDED = 100;

function makeRow({cells: [name, ...figures], action}) {
  const first = element('td', {className: 'name'}, action ? element('button', {}, name) : name);
  first.title = first.textContent;
  const row = element('tr', {}, first, ...figures.map(figure => element('td', {}, figure)));
  return action ? Object.assign(row, {className: 'choice', onclick: action}) : row;
}

// `rowOf` gives an item's {cells, action?}. The first cell is a name, which takes the room that the
// others leave. A heading is text, or a whole <th>.
export function table(headings, items, rowOf, firstRows = Infinity) {
  const body = element('tbody', {});
  const more = element('button', {className: 'more'});
  const showRows = count => {
    const shown = body.rows.length;
    body.append(...items.slice(shown, shown + count).map(item => makeRow(rowOf(item))));
    more.textContent = `Show more (${formatCount(items.length - body.rows.length)} left)`;
    more.hidden = body.rows.length === items.length;
    return body.rows[shown];
  };
  more.onclick = () => showRows(ROWS_ADDED).querySelector('button')?.focus();
  showRows(firstRows);
  const cells = headings.map(heading => heading instanceof Node ? heading : element('th', {}, heading));
  return element('div', {className: 'table'},
    element('table', {}, element('thead', {}, element('tr', {}, ...cells)), body), more);
}
