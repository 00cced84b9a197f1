// Inputs for the checks.
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {root} from './harness.js';

export const VERSION_1 = join(root, 'tests/inspect/fixtures/snapshot-version-1.json');
export const KIB = 1024;
export const MIB = 1024 * KIB;

// Twelve loads of a level beside a 1.5 GiB target. Each leaves five of its images behind.
export function leakingTrace() {
  const lines = ['trace 1', `alloc 1 ${1536 * MIB} 256 image target`];
  const leaked = [];
  for (let level = 1; level <= 12; level++) {
    const ids = Array.from({length: 100}, (_, index) => 1000 * level + index);
    const sizeOf = id => 64 * KIB * (1 + id % 7);
    lines.push(...ids.map(id => `alloc ${id} ${sizeOf(id)} 1024 ${id % 2 ? 'buffer geometry' : 'image texture'}`));
    lines.push('frame', 'mark loaded', ...ids.filter(id => id % 20).map(id => `free ${id}`));
    lines.push(...Array(12).fill('frame'), 'mark unloaded');
    leaked.push(ids.filter(id => id % 20 === 0).map(id => ({name: `image ${id}`, size: sizeOf(id)})));
  }
  return {text: lines.join('\n'), leaked};
}

// A snapshot of 4 MiB blocks. `contents` has, under each block's id, its allocations in order, of
// 64 KiB unless they say otherwise. Even blocks are of textures, and odd ones of geometry.
export function snapshotOf(contents, categoryNames = []) {
  const snapshot = JSON.parse(readFileSync(VERSION_1, 'utf8'));
  const domainOf = id => snapshot.domains.findIndex(({name}) => name === (id % 2 ? 'geometry' : 'texture'));
  const blocks = Object.keys(contents).map(Number).map(id => ({id, size: 4 * MIB, type: 0, domain: domainOf(id)}));
  const allocations = blocks.flatMap(({id}) => {
    let end = 0;
    return contents[id].map(({size = 64 * KIB, ...rest}) => {
      end += size;
      return {block: id, offset: end - size, size, ...rest};
    });
  });
  const usage = (some, blockCount = 0) => {
    const live = some.reduce((total, {size}) => total + size, 0);
    const held = Math.max(blockCount * 4 * MIB, live);
    return {allocations: some.length, blocks: blockCount, live, rounding: 0, slack: held - live, held, padding: 0};
  };
  return JSON.stringify({
    ...snapshot, title: undefined, blocks, allocations,
    total: usage(allocations, blocks.length),
    domains: snapshot.domains.map(({name}, index) =>
      ({name, ...usage(allocations.filter(({block}) => domainOf(block) === index))})),
    categories: categoryNames.map((name, id) =>
      ({id, name, ...usage(allocations.filter(({category = 0}) => category === id))})),
  });
}

export const numbered = (count, make) => Array.from({length: count}, (_, index) => make(index + 1));
