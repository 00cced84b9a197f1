// The map, its search and the list of blocks.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {read, save, stowage} from './harness.js';
import {KIB, MIB, numbered, snapshotOf} from './samples.js';

const CATEGORIES = ['other', 'ui', 'build', 'UI', 'texture', ...numbered(59, number => `kind ${number}`)];

function readTown(check, view) {
  save('town.json', snapshotOf({
    1: numbered(32, number => ({name: `tree_${number}`, size: 64 * KIB + number * KIB})),
    2: [{name: 'ui', category: 1}, {name: 'icons', category: 1}, {name: 'build', category: 2}, {name: 'font', category: 3},
      {name: 'big tree_1 far', size: MIB}],
    3: numbered(60, number => ({name: 'swatch', category: number + 3})),
    10: [],
    106: [{name: 'sky', size: 3 * MIB}, {name: 'moon'}],
    1060: [{name: 'sea', size: 4 * MIB}],
  }, CATEGORIES));
  stowage('report', 'town.json', 'town.json', '-o', 'town.html');
  return read('town.html', async (reader, page) => {
    await reader.compareWith('nothing');
    await check(reader, page);
  }, view);
}

test('search finds text, exact names, categories, domains and blocks', () => readTown(async (reader, page) => {
  const expected = [['TREE_#', 33], ['tree_1', 12], ['"tree_1"', 1], ['name:tree_#', 32], ['geometry', 92],
    ['domain:texture', 8], ['category:texture', 1], ['block 106', 2], ['block:1 tree_3', 4], ['category:BUILD', 1],
    ['category:"kind 5"', 1], ['.*(', 0], ['"', 0], ['block 7', 0]];
  for (const [query, count] of expected) assert.equal(await reader.search(query), count, query);

  await reader.search('tree_1');
  await page.keyboard.press('Enter');
  assert.equal(await reader.text('#selection b'), 'tree_1');
  await reader.search('block 10');
  await page.keyboard.press('Enter');
  await reader.expect('#selection', 'Block 10 of texture');

  await reader.search('name:tree_#');
  for (let press = 0; press < 3; press++) await page.keyboard.press('Enter');
  await reader.expect('#matches', '3 of 32');
  assert.equal(await reader.text('#selection b'), 'tree_30');
  await page.keyboard.press('Shift+Enter');
  await reader.expect('#matches', '2 of 32');
}));

test('a click on a category or a family finds that alone', () => readTown(async reader => {
  for (const [list, name, count] of [['#categories', 'ui', 2], ['#categories', 'UI', 1], ['#categories', 'texture', 1],
    ['#families', 'ui', 1], ['#families', 'tree_#', 32]]) {
    await reader.clickRow(list, name);
    assert.equal(await reader.matches(), count, name);
  }
}));

test('no two categories look alike', () => readTown(async (reader, page) => {
  await page.selectOption('#colouring', 'category');
  const colours = await page.$$eval('#map-legend .swatch',
    all => all.map(swatch => getComputedStyle(swatch).backgroundColor.match(/\d+/g).map(Number)));
  assert.equal(colours.length, CATEGORIES.length + 1);
  colours.forEach((colour, index) => colours.slice(0, index).forEach(other =>
    assert.ok(Math.hypot(...colour.map((level, at) => level - other[at])) > 30, `${colour} is like ${other}`)));
  assert.ok(await reader.pixels('--series-11') > 0);
}));

test('the keyboard alone reaches each allocation, with its block and offset', () => readTown(async (reader, page) => {
  await page.focus('#zoom-in');
  await page.keyboard.press('Tab');
  const seen = new Set();
  for (let press = 0; press < 10; press++) {
    await page.keyboard.press('ArrowRight');
    seen.add(await reader.text('#selection b'));
  }
  assert.deepEqual([...seen], ['ui', 'icons', 'build', 'font', 'big tree_1 far', 'sky', 'moon', 'sea', 'tree_1', 'tree_2']);
  await page.keyboard.press('ArrowUp');
  await reader.expect('#selection', 'Block 1060 of texture');
  await page.keyboard.press('ArrowUp');
  await page.keyboard.press('ArrowRight');
  await page.keyboard.press('ArrowRight');
  for (const part of ['moon', '64.0 KiB (65,536 bytes) at offset 3,145,728', 'Block 106 of texture'])
    await reader.expect('#selection', part);
}));

test('blocks are listed by how full they are, and lead to the map', () => readTown(async (reader, page) => {
  const ids = async () => (await reader.rows('#block-table')).map(([name]) => parseInt(name));
  assert.deepEqual(await ids(), [10, 2, 1, 106, 3, 1060]);
  await page.getByRole('button', {name: 'Full'}).press('Enter');
  assert.deepEqual(await ids(), [1060, 3, 106, 1, 2, 10]);
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await reader.expect('#selection', 'Block 1060 of texture, type 0 (device-local): 4.0 MiB, 100% full');
  assert.equal(await page.evaluate(() => document.activeElement.id), 'map-view');
}));

test('zooming keeps the selection in view', () => readTown(async (reader, page) => {
  const fitted = await reader.text('#scale');
  await reader.search('"tree_7"');
  await page.keyboard.press('Enter');
  await page.click('#zoom-fit');
  assert.equal(await reader.text('#scale'), fitted);
  for (let click = 0; click < 7; click++) {
    await page.click('#zoom-in');
    assert.ok(await reader.pixels('--series-1') > 100, 'the one match is out of view');
    assert.equal(await reader.text('#selection b'), 'tree_7');
  }
  assert.notEqual(await reader.text('#scale'), fitted);
}));

test('the tooltip names what is under a pointer that stays still', () => readTown(async (reader, page) => {
  const pointer = await reader.inMap(100, 276);
  await page.mouse.move(...pointer);
  const changes = {
    zoom: async () => {
      await page.focus('#map-view');
      for (const key of '+++++') await page.keyboard.press(key);
    },
    enter: async () => {
      await reader.search('moon');
      await page.keyboard.press('Enter');
    },
    scroll: () => page.$eval('#map-view', view => view.scrollTo(0, 0)),
  };
  for (const [name, change] of Object.entries(changes)) {
    const before = await reader.tooltip();
    await change();
    await reader.settle();
    const after = await reader.tooltip();
    assert.notEqual(after, before, `${name} changed nothing`);
    await page.mouse.move(pointer[0] + 1, pointer[1]);
    assert.equal(after, await reader.tooltip(), name);
  }
  await page.evaluate(() => scrollTo(0, 0));
  await reader.settle();
  assert.equal(await reader.tooltip(), null);
}, {height: 1000}));

test('a click selects what the tooltip names', () => readTown(async (reader, page) => {
  await page.mouse.click(...await reader.inMap(4, 36));
  assert.equal(await reader.text('#tooltip div'), 'ui');
  assert.equal(await reader.text('#selection b'), 'ui');
}));

test('on a narrow window, the bar of moments never covers the focus', () => readTown(async (reader, page) => {
  await page.locator('#block-table th button').first().focus();
  for (let id = ''; id !== 'search';) {
    await page.keyboard.press('Shift+Tab');
    await reader.settle();
    const focus = await page.evaluate(() => ({id: document.activeElement.id,
      top: document.activeElement.getBoundingClientRect().top}));
    const bar = await page.locator('#moments').boundingBox();
    id = focus.id;
    if (id !== 'map-view') assert.ok(focus.top >= bar.y + bar.height, `${id} is covered`);
  }
  // Where the bar would lie over it, though it is within the window.
  await page.focus('#zoom-out');
  await page.$eval('#search', search => scrollBy(0, search.getBoundingClientRect().top - 10));
  await page.focus('#search');
  const [bar, search] = await Promise.all(['#moments', '#search'].map(each => page.locator(each).boundingBox()));
  assert.ok(search.y >= bar.y + bar.height);
}, {width: 360, height: 640}));
