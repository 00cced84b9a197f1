// Choosing moments, and comparing them.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {assertIncludes, read, save, stowage} from './harness.js';
import {KIB, leakingTrace, numbered, snapshotOf} from './samples.js';

function readLeak(check, view) {
  save('leak.trace', leakingTrace().text);
  stowage('replay', 'leak.trace', '--report', 'leak.html');
  return read('leak.html', check, view);
}

// Each row of the table by category in the tool's text, as the page words it.
function printedCategories(text) {
  const size = String.raw`[+-]?[\d.]+ \w+`;
  const table = text.slice(text.search(/count {2}(category|domain)/), text.indexOf('in all'));
  const row = new RegExp(`^ *(${size})${` +(${size}) +(\\d+)`.repeat(3)} {2}(.+)$`, 'gm');
  return [...table.matchAll(row)].map(([, change, ...rest]) =>
    [rest[6], change, ...[0, 2, 4].map(at => rest[at + 1] === '0' ? '' : `${rest[at]} in ${rest[at + 1]}`)]);
}

async function showAll(page, selector) {
  const more = page.locator(`${selector} .more`);
  while (await more.isVisible()) await more.click();
}

// `text` and `json` are the tool's two forms of the comparison that the page shows.
async function assertSameComparison(reader, page, text, json) {
  assert.deepEqual((await reader.rows('#changed-categories')).sort(), printedCategories(text).sort());
  assertIncludes(text, `Live   ${(await reader.tiles('#change-tiles')).Live},`);
  for (const fate of ['added', 'freed']) {
    await showAll(page, `#${fate}-allocations`);
    assert.deepEqual((await reader.rows(`#${fate}-allocations`)).map(cells => cells.slice(0, 2)),
      json[`${fate}_allocations`].map(({name, block}) => [name || 'unnamed', String(block)]));
  }
}

test('a leak of five images a level is pointed out, listed and marked in the map', () => readLeak(async (reader, page) => {
  assert.equal(await reader.pixels('--added'), 0);
  await reader.expect('#trends li', 'From “unloaded” to “unloaded (12)”, live rose at 11 of 11 repeats');
  await page.click('#trends button');
  await showAll(page, '#added-allocations');
  assert.deepEqual((await reader.rows('#added-allocations')).map(([name]) => name).sort(),
    leakingTrace().leaked.slice(1).flat().map(({name}) => name).sort());
  await reader.expect('#freed-allocations', 'Nothing was freed');
  assert.ok(await reader.pixels('--added') > 0);
  await reader.clickRow('#changed-names', 'image #');
  assert.equal(await reader.matches(), 55);
}));

test('every mark can be chosen, has a title of its own, and shows its small change', () => readLeak(async (reader, page) => {
  const titles = await page.locator('#shown option').allTextContents();
  assert.equal(new Set(titles).size, 24 + 2);
  const figures = new Set();
  for (const title of titles.filter(each => each.startsWith('unloaded')).reverse()) {
    await reader.show(title);
    figures.add((await reader.tiles('#tiles')).Live);
  }
  assert.equal(figures.size, 12);
  assert.equal(await reader.picked('#chart-range'), 'Close to the changes');
  await page.press('#later', 'Enter');
  assert.equal(await reader.picked('#shown'), 'loaded (2)');
  await page.click('#moment-list summary');
  await reader.clickRow('#moment-table', 'unloaded (3)');
  await reader.expect('#tiles', 'in 16 allocations');
}));

test('a mark may be labelled as the peak and the end are', () => {
  save('labels.trace', 'trace 1\nalloc 1 64 4 buffer uniform\nmark Peak\nmark End\nmark End\nmark a&with=b#%');
  stowage('replay', 'labels.trace', '--report', 'labels.html');
  return read('labels.html', async (reader, page) => {
    assert.equal(new Set(await page.locator('#shown option').allTextContents()).size, 6);
    await reader.show('a&with=b#%');
    await page.reload();
    assert.equal(await reader.picked('#shown'), 'a&with=b#%');
  });
});

test('a reload keeps both moments', () => readLeak(async (reader, page) => {
  await reader.show('loaded (11)');
  await reader.compareWith('unloaded (2)');
  const tiles = await reader.text('#change-tiles');
  await page.reload();
  assert.deepEqual([await reader.picked('#shown'), await reader.picked('#other')], ['loaded (11)', 'unloaded (2)']);
  assert.equal(await reader.text('#change-tiles'), tiles);
}));

test('the zoom and the selection survive a switch', () => readLeak(async (reader, page) => {
  await reader.show('unloaded');
  await reader.search('"image 1020"');
  await page.press('#search', 'Enter');
  const scale = await reader.text('#scale');
  for (const title of ['loaded (7)', 'unloaded (12)', 'unloaded']) {
    await reader.show(title);
    assert.equal(await reader.text('#scale'), scale);
    assert.equal(await reader.text('#selection b'), 'image 1020');
    assert.ok(await reader.pixels('--series-2') > 1000, 'the one match is out of view');
  }
}));

test('two moments compare as in the tool, whichever is shown', () => readLeak(async (reader, page) => {
  const options = ['replay', 'leak.trace', '--from', 'loaded (2)', '--to', 'loaded (9)'];
  const [text, json] = [stowage(...options), JSON.parse(stowage(...options, '--json')).comparison];
  await reader.show('loaded (9)');
  await reader.compareWith('loaded (2)');
  await assertSameComparison(reader, page, text, json);
  await page.click('#swap');
  assert.equal(await reader.picked('#shown'), 'loaded (2)');
  await assertSameComparison(reader, page, text, json);
}, {width: 700}));

test('two snapshots compare as in the tool, among allocations that are much alike', async () => {
  let seed = 7;
  const random = limit => (seed = seed * 48271 % 2147483647) % limit;
  const allocation = () => ({name: ['', 'rock 1', 'rock 2', 'sky'][random(4)], category: random(4),
    size: 64 * KIB << random(2), retiring: random(10) === 0});
  for (const name of ['a.json', 'b.json']) {
    const contents = Object.fromEntries(numbered(5, () => [1 + random(6), numbered(24, allocation)]));
    save(name, snapshotOf(contents, [undefined, 'ui', undefined]));
  }
  const text = stowage('report', 'a.json', 'b.json', '-o', 'two.html');
  const json = JSON.parse(stowage('report', 'a.json', 'b.json', '--json'));
  assert.ok(json.added.count && json.freed.count && json.kept.count);
  await read('two.html', async (reader, page) => {
    await assertSameComparison(reader, page, text, json);
    for (const fate of ['added', 'freed', 'kept']) assert.ok(await reader.pixels(`--${fate}`) > 0, `nothing is ${fate}`);
    // What was freed is in the earlier map.
    const [{block, offset}] = json.freed_allocations;
    await page.click('#freed-allocations td.name button');
    assert.equal(await reader.picked('#shown'), 'a.json');
    for (const part of ['freed', `Block ${block} `, `offset ${offset.toLocaleString('en-US')}`])
      await reader.expect('#selection', part);
  }, {width: 360});
});
