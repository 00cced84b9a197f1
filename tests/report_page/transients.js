// Who shares what among transients.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {read, save, stowage} from './harness.js';
import {MIB, VERSION_1, snapshotOf} from './samples.js';

test('transients are charted, and listed with those that they share with', async () => {
  const snapshot = JSON.parse(snapshotOf({2: [{size: MIB}, {size: 3 * MIB, name: 'scene'}]}));
  const transient = (name, start, size, first, last) => ({name, block: 2, allocation: MIB, allocation_size: 3 * MIB,
    offset: (1 + start) * MIB, size: size * MIB, first_pass: first, last_pass: last, queues: 1});
  snapshot.transients = [transient('depth', 0, 2, 0, 10), transient('<b>lit</b>', 2, 1, 10, 500),
    transient('bloom', 1, 1, 500, 500)];
  save('shared.json', JSON.stringify(snapshot));
  stowage('report', 'shared.json', '-o', 'shared.html');
  snapshot.transients[2].size = 3 * MIB;
  save('outside.json', JSON.stringify(snapshot));
  assert.throws(() => stowage('report', 'outside.json', '-o', 'outside.html'), /lies outside its allocation/);
  for (const width of [1280, 380]) {
    await read('shared.html', async (reader, page) => {
      await reader.expect('#transient-summary', '3 transients of 4.0 MiB in all, held in 3.0 MiB');
      assert.deepEqual(await reader.rows('#transient-table'), [
        ['depth', '2.0 MiB', '0 to 10', 'main', 'bloom'],
        ['<b>lit</b>', '1.0 MiB', '10 to 500', 'main', 'nothing'],
        ['bloom', '1.0 MiB', '500', 'main', 'depth']]);
      const [depth, lit, bloom] = await page.$$eval('.tenancy > div',
        boxes => boxes.map(box => box.getBoundingClientRect().toJSON()));
      const near = (a, b) => assert.ok(Math.abs(a - b) < 1, `${a} is not ${b}`);
      near(depth.right, bloom.left);
      near(depth.top, bloom.top);
      near(depth.top, lit.bottom);
      near(depth.height, 2 * bloom.height);
    }, {width});
  }
});

test('a snapshot without transients has no section for them', async () => {
  stowage('report', VERSION_1, '-o', 'unshared.html');
  await read('unshared.html', async (_, page) => assert.ok(await page.isHidden('#transients')));
});
