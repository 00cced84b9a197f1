// The map's search. A query is any number of terms, such as name:"tree_#" or block:106, each of
// which must hold exactly; and text, which is looked for within names, categories and domains.
// Quoted text is a whole one of those. In a name or in text, # stands for any number.
import {familyOf, nameOf} from './model.js';
import {spelled} from './text.js';

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const TERM = new RegExp(String.raw`(?<=^|\s)(name|category|domain|block|change):(${QUOTED}|\S+)`, 'gi');
const WHOLLY_QUOTED = new RegExp(`^${QUOTED}$`);

export const term = (key, value) =>
  `${key}:${/^[^\s"]+$/.test(value) ? value : `"${String(value).replace(/["\\]/g, '\\$&')}"`}`;

const unquoted = text => WHOLLY_QUOTED.test(text) ? text.slice(1, -1).replace(/\\(["\\])/g, '$1') : text;

// What a term's value is compared with.
const FIELDS = {
  name: item => [nameOf(item), familyOf(item)],
  category: item => [item.category.label],
  domain: item => [item.domain?.label],
  block: item => [String(item.block.id)],
  change: item => [item.fate],
};
const wholeTexts = item => ['name', 'category', 'domain'].flatMap(key => FIELDS[key](item));

// Letter case counts where it tells two apart, as "UI" from "ui".
function keepEqual(items, textsOf, wanted) {
  const exact = items.filter(item => textsOf(item).includes(wanted));
  const lower = wanted.toLowerCase();
  return exact.length ? exact : items.filter(item => textsOf(item).some(text => text?.toLowerCase() === lower));
}

function keepContaining(items, model, text, block) {
  const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const pattern = new RegExp(literal.replace(/#+/g, '(?:#+|(?<!\\d)\\d+)'), 'i');
  const kinds = new Set([...model.domains, ...model.categories].filter(kind => pattern.test(kind.label)));
  return items.filter(item => item.block === block || kinds.has(item.category) || kinds.has(item.domain) ||
    pattern.test(item.name ? spelled(item.name) : nameOf(item)));
}

// Gives {matches, block}: the allocations, those of that very name first and otherwise the largest;
// and the block that the query names, which may be empty. Null for a blank query.
export function search(model, query) {
  const whole = query.trim();
  if (!whole) return null;
  let items = model.allocations;
  let blockId;
  const text = whole.replace(TERM, (_, spelling, value) => {
    const key = spelling.toLowerCase();
    items = keepEqual(items, FIELDS[key], unquoted(value));
    if (key === 'block') blockId = unquoted(value);
    return '';
  }).trim();
  blockId ??= /^block\s+#?(\d+)$/i.exec(text)?.[1];
  const block = model.blocks.find(each => String(each.id) === blockId);
  if (WHOLLY_QUOTED.test(text)) items = keepEqual(items, wholeTexts, unquoted(text));
  else if (text) items = keepContaining(items, model, text, text === whole ? block : null);

  // A name that looks like a query is still found by typing it.
  const lower = whole.toLowerCase();
  const named = new Set(model.allocations.filter(item => nameOf(item).trim().toLowerCase() === lower));
  const largestFirst = list => list.sort((a, b) => b.size - a.size);
  return {block, matches: largestFirst([...named]).concat(largestFirst(items.filter(item => !named.has(item))))};
}
