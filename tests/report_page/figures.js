// The page's figures are those that the tool prints.
import assert from 'node:assert/strict';
import {existsSync, readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {assertIncludes, read, root, save, stowage} from './harness.js';
import {KIB, MIB, VERSION_1, numbered} from './samples.js';

const SIZE = String.raw`[\d.]+ (?:B|[KMT]iB)`;

// The readings in the replay's summary. An indented row is a domain of the reading above it.
function readingsIn(summary) {
  const readings = [];
  const row = new RegExp(`^( *)(.+?) +(${SIZE}) +(${SIZE}) +\\S+ +(${SIZE}) +(${SIZE}) +(${SIZE})`, 'gm');
  for (const [, indent, label, live, held, rounding, slack, padding] of summary.matchAll(row)) {
    if (indent) readings.at(-1).domains.push([label, held, live]);
    else readings.push({label, live, held, rounding, slack, padding, domains: []});
  }
  return readings;
}

async function assertAgreement(...options) {
  const summary = stowage('replay', ...options, '--report', 'run.html');
  const readings = readingsIn(summary);
  assert.equal(readings[0].label, 'When most was held');
  await read('run.html', async (reader, page) => {
    assert.equal(await page.locator('#shown option').count(), readings.length + 1);
    const peakOf = figure => new RegExp(`Peak ${figure} +(${SIZE})`).exec(summary)[1];
    await reader.expect('#history-summary', `Held memory peaked at ${peakOf('held')}`);
    await reader.expect('#history-summary', `Live memory peaked at ${peakOf('live')}`);
    for (const {label, domains, ...printed} of readings) {
      if (label !== readings[0].label) await reader.show(label);
      const tiles = await reader.tiles('#tiles');
      const causes = await reader.rows('#causes');
      const cause = name => causes.find(([text]) => text.startsWith(name));
      assert.deepEqual({live: tiles.Live, held: tiles.Held, rounding: cause('Rounding')[1],
        slack: new RegExp(SIZE).exec(cause('Empty')[0])[0], padding: cause('Driver padding')[1]}, printed);
      assert.equal(cause('Live')[1], printed.live);
      const shown = (await reader.rows('#domains')).map(cells => cells.slice(0, 3));
      if (domains.length) assert.deepEqual(shown.sort(), domains.sort());
    }
  });
}

for (const name of readdirSync(join(root, 'traces')).filter(each => each.endsWith('.trace')))
  test(`the page of ${name} has the replay's figures`, () => assertAgreement(join(root, 'traces', name)));

test('so has a page from a real device, where padding is no part of held', () =>
  assertAgreement(join(root, 'traces/supertuxkart.trace'), '--device', 'gpu'));

test('so have moments in which moves are under way, and sizes that lie half way between tenths', async () => {
  save('moves.trace', ['trace 1', `alloc 9999 ${1.25 * MIB} 256 image texture`, 'mark a tie',
    ...numbered(2000, id => `alloc ${id} ${96 * KIB} 1024 image texture`),
    ...numbered(2000, id => id % 3 ? `free ${id}` : ''), ...numbered(12, () => 'frame\nmark moving')].join('\n'));
  await assertAgreement('moves.trace');
  await read('run.html', async reader => {
    const causes = [];
    for (let repeat = 2; repeat <= 12; repeat++) {
      await reader.show(`moving (${repeat})`);
      causes.push(await reader.text('#causes'));
    }
    assertIncludes(causes.join(), 'Left by moves');
  });
});

test('the page of the demo has its peaks', async () => {
  const summary = stowage('demo', '--size', '32x18', '--frames', '2', '--report', 'demo.html');
  const [, live, held] = new RegExp(`Peak memory (${SIZE}) live, (${SIZE}) held`).exec(summary);
  await read('demo.html', async reader => {
    await reader.expect('#history-summary', `Held memory peaked at ${held}`);
    await reader.expect('#history-summary', `Live memory peaked at ${live}`);
    const shown = (await reader.tiles('#tiles')).Held;
    // A worker's block can come and go between two readings, which the page must then say.
    if (shown !== held) await reader.expect('#history-summary', `is the highest reading, ${shown}`);
    await reader.compareWith('Loaded');
    await reader.expect('#changed-categories', 'landscape');
  });
});

for (const view of [{}, {width: 360, colorScheme: 'dark'}]) {
  test(`a version 1 snapshot opens, with its names as text, at ${JSON.stringify(view)}`, () => {
    stowage('report', VERSION_1, '-o', 'snapshot.html');
    return read('snapshot.html', async (reader, page) => {
      assertIncludes(await page.title(), 'Level 1 </title>');
      await reader.expect('#tiles', 'Held16.5 MiB');
      await reader.expect('#tiles', 'Live9.7 MiBin 12 allocations');
      await reader.expect('#history-summary', 'There is no history');
      await reader.expect('#categories', '<i>targets</i>');
      await reader.expect('#families', 'trees/oak_#.ktx#2');
      for (const name of ['</script><img src=x onerror="document.title=\'broken\'">', '__proto__',
        '<!-- <script> \'single\' "double" \\ &amp;', 'line\\u2028break\\u000a\\u202eright to left', 'caf\\xe9 🌲']) {
        await reader.clickRow('#allocations', name);
        assert.equal(await reader.text('#selection b'), name);
        assert.equal(await reader.search(name), 1);
      }
      for (const [index, [, count]] of (await reader.rows('#families')).entries()) {
        await page.locator('#families td.name button').nth(index).click();
        assert.equal(await reader.matches(), Number(count));
      }
      assert.equal(await page.locator('img').count(), 0);
      const red = await page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)));
      assert.equal(red < 128, view.colorScheme === 'dark');
    }, view);
  });
}

const vmaSample = join(root, '../shared/traces/vma-dump-sample.json');
test('a VMA dump opens', {skip: !existsSync(vmaSample)}, () => {
  stowage('report', vmaSample, '-o', 'vma.html');
  return read('vma.html', async reader => {
    await reader.expect('#tiles', 'Held192.1 MiB');
    await reader.expect('#tiles', 'Live70.0 MiBin 132 allocations');
    await reader.expect('#categories', 'optimal images');
    assert.equal(await reader.search('joker'), 32);
  });
});

test('an empty run opens', () => {
  save('empty.trace', 'trace 1');
  stowage('replay', 'empty.trace', '--report', 'empty.html');
  return read('empty.html', async reader => {
    await reader.compareWith('End');
    await reader.expect('#tiles', 'Held0 B');
    await reader.expect('#map-summary', 'No blocks are held');
  });
});

test('100,000 allocations can be shown, searched and compared', async context => {
  save('large.trace', ['trace 1', '#driver version 1', '#driver alloc 1 3000000000 0',
    ...numbered(1e5, id => `alloc ${id} ${KIB * (1 + id * 7919 % 40)} 1024 image texture`), 'frame',
    ...numbered(5e4, half => `free ${2 * half - 1}`), 'mark <b>thinned</b>'].join('\n'));
  stowage('replay', 'large.trace', '--budget', '4GiB', '--report', 'large.html');
  let start = performance.now();
  const lap = what => {
    context.diagnostic(`${what}: ${Math.round(performance.now() - start)} ms`);
    start = performance.now();
  };
  await read('large.html', async (reader, page) => {
    await reader.expect('#tiles', 'in 100,000 allocations');
    lap('opening');
    await reader.expect('#history-summary', 'of its 4096.0 MiB budget');
    await reader.expect('#chart-legend', 'as recorded');
    await page.hover('#chart');
    await reader.settle();
    await page.hover('#chart', {position: {x: 200, y: 100}});
    assertIncludes(await reader.tooltip(), 'trace line');
    lap('the chart');
    assert.equal(await reader.search('image 9999'), 11);
    lap('a search');
    await reader.show('<b>thinned</b>');
    await reader.expect('#tiles', 'in 50,000 allocations');
    await reader.expect('#findings', 'is in texture, type 0');
    lap('another moment');
    await reader.compareWith('Peak');
    await reader.expect('#change-tiles > :nth-child(3)', '50,000 allocations');
    lap('a comparison');
  });
});
