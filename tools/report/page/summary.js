// How much is held, live and wasted, and why.
import {bar, segment, swatched} from './colours.js';
import {DEVICE_LOCAL, describeType, withCap} from './model.js';
import {table} from './table.js';
import {MIB, byId, counted, element, formatChange, formatCount, formatShare, formatSize, quiet, sum, tile} from './text.js';

const wastedIn = model => Math.max(model.held - model.live, 0);

function causesOf(model) {
  const total = model.total;
  const empty = Math.min(total.empty ?? 0, total.slack);
  const causes = [
    ['live', 'Live', model.live, 'the sizes asked for'],
    ['holes', 'Holes', total.slack - empty, 'free space in blocks that are in use'],
    ['empty', 'Empty blocks', empty, `with holes, ${formatSize(total.slack)} of slack`],
    ['rounding', 'Rounding', total.rounding, 'alignment and size classes'],
    model.vacated && ['vacated', 'Left by moves', model.vacated, 'old places that the GPU may still read'],
    ['padding', 'Driver padding', total.padding, model.countsPadding
      ? `blocks rounded up to ${formatSize(model.device.rounding_unit ?? 0)}` : 'an estimate, and not part of held'],
  ].filter(Boolean).map(([colour, label, bytes, meaning]) =>
    ({colour, label, bytes, meaning, isHeld: colour !== 'padding' || model.countsPadding}));
  if (!model.fromVma) return causes;
  // A VMA dump tells of neither rounding nor padding, and only its map shows empty blocks.
  return model.blocks.length ? causes.slice(0, 3)
    : [causes[0], {...causes[1], label: 'Unused', meaning: 'free space in blocks'}];
}

function explainHoles(model, bytes) {
  const open = shelf => shelf.blocks.filter(block => block.items.length && !block.dedicated);
  const free = shelf => sum(open(shelf), block => block.free);
  const [worst] = model.shelves.map(shelf => ({shelf, bytes: free(shelf)}))
    .sort((a, b) => b.bytes - a.bytes);
  if (!worst) return `${formatSize(bytes)} of the blocks is unused. A detailed map would show where.`;
  const blocks = open(worst.shelf);
  const sparse = blocks.filter(block => block.live < block.size / 2).length;
  const where = `Holes waste ${formatSize(bytes)}. The most, ${formatSize(worst.bytes)}, is in ` +
    `${worst.shelf.name}, ${worst.shelf.type}`;
  if (blocks.length === 1)
    return `${where}, whose one block has not filled. Only a smaller block would save it.`;
  const advice = model.fromVma ? 'Defragmenting, or a smaller block size, would return some.'
    : 'Compaction wins such space back from what may move: set stow_desc::moved, use the bindless ' +
      'table, or allocate with STOW_ALLOCATION_MOVABLE.';
  return `${where}, where ${formatCount(sparse)} of ${counted(blocks.length, 'block')} ` +
    `${sparse === 1 ? 'is' : 'are'} under half full. ${advice}`;
}

function explainWaste(model) {
  if (!model.held) return ['No memory is held.'];
  const explanations = {
    holes: bytes => explainHoles(model, bytes),
    empty: bytes => `${formatSize(bytes)} is in empty blocks. ` + (model.fromVma
      ? 'VMA keeps a spare one for each pool, and a pool’s minimum.'
      : 'They go back as they age, or at once with stow_memory_trim, but for a pool’s min_size.'),
    rounding: bytes => `Rounding adds ${formatSize(bytes)}. ` +
      'Merge small resources into arrays, atlases or shared buffers to pay it less often.',
    vacated: bytes => `${formatSize(bytes)} was left by moves, and comes free when their frames are done.`,
    padding: bytes => `The driver adds ${formatSize(bytes)}. Ask for fewer small dedicated allocations.`,
  };
  const causes = causesOf(model).slice(1).filter(cause => cause.isHeld).sort((a, b) => b.bytes - a.bytes);
  if (wastedIn(model) <= model.held / 10)
    return [`Little is wasted: ${formatShare(model.live, model.held)} of what is held is live. ` +
      'To hold much less, start with the largest allocations, below.'];
  return causes.filter(cause => cause.bytes >= wastedIn(model) / 5)
    .map(cause => explanations[cause.colour](cause.bytes));
}

function findDangers(model, run) {
  const dangers = [];
  if (run?.refused)
    dangers.push(`The run had ${counted(run.refused, 'request')} refused, which these figures lack.`);
  model.heaps.forEach((heap, index) => {
    if (heap.budget && heap.usage > 0.9 * heap.budget)
      dangers.push(`Heap ${index} is at ${formatShare(heap.usage, heap.budget)} of its budget. ` +
        'Beyond it, requests fail or go to slower memory.');
  });
  if (model.total.blocks > 0.75 * model.device.block_limit)
    dangers.push('The driver’s limit on memory objects is near. Ask for fewer dedicated allocations.');
  return dangers;
}

function findRemarks(model) {
  const remarks = [];
  const retiring = sum(model.allocations, item => item.retiring ? item.size : 0) - model.vacated;
  if (retiring > 0)
    remarks.push(`${formatSize(retiring)} of what is live is on its way out: destroyed or being ` +
      'moved, and waiting for the GPU.');
  if (model.total.fallbacks)
    remarks.push(`${counted(model.total.fallbacks, 'allocation')} so far did not get the first ` +
      'choice of memory type, and may be slower to use.');
  const foreign = sum(model.heaps, heap => Math.max(heap.usage - heap.held - heap.padding, 0));
  if (foreign >= MIB)
    remarks.push(`The driver reports ${formatSize(foreign)} more for this process: swapchains, ` +
      'pipelines and memory allocated elsewhere.');
  if (model.blocks.length && sum(model.allocations, item => item.size) !== model.total.live)
    remarks.push('Allocations changed while this was written, so the map differs from the totals.');
  return remarks;
}

function showTiles(model, other) {
  const {total, live, held} = model;
  const allocations = model.vacated ? model.allocations.filter(item => !item.retiring).length : total.allocations;
  const against = key => other ? `\n${formatChange(model[key] - other[key])} from “${other.moment.title}”` : '';
  byId('tiles').replaceChildren(
    tile('Held', formatSize(held),
      (live ? `${(held / live).toFixed(2)} × live` : 'taken from the driver') + against('held')),
    tile('Live', formatSize(live), `in ${counted(allocations, 'allocation')}${against('live')}`),
    tile('Wasted', formatSize(wastedIn(model)), `${formatShare(wastedIn(model), held)} of held`),
    tile('Memory objects', formatCount(total.blocks),
      model.device.block_limit >= 2 ** 32 - 1 ? 'the driver sets no limit'
        : `the driver allows ${formatCount(model.device.block_limit)}`));
}

function showCauses(model) {
  const causes = causesOf(model);
  const {held} = model;
  byId('split').replaceChildren(
    ...causes.filter(cause => cause.isHeld).map(cause => segment(cause.bytes / held, cause.colour)));
  byId('causes').replaceChildren(element('table', {}, ...causes.map(cause => element('tr', {},
    element('td', {}, swatched(cause.colour, cause.label), ' ', quiet(cause.meaning)),
    element('td', {}, formatSize(cause.bytes)),
    element('td', {className: 'quiet'}, cause.isHeld ? formatShare(cause.bytes, held) : '')))));
}

function showPlaces(model) {
  const row = usage => ({cells: [
    usage.colour ? swatched(usage.colour, withCap(usage.label, usage)) : usage.label,
    ...[model.heldIn(usage), usage.live, Math.max(model.heldIn(usage) - usage.live, 0)].map(formatSize)]});
  const inUse = list => list.filter(usage => usage.held).sort((a, b) => b.held - a.held);
  const types = model.types.map((type, index) => ({...type, label: describeType(model, index)}));
  const [heading, places] = model.domains.length ? ['Domain', model.domains] : ['Memory type', types];
  byId('domains').replaceChildren(table([heading, 'Held', 'Live', 'Wasted'], inUse(places), row));

  const estimated = model.device.reports_budget === false;
  byId('heaps').replaceChildren(table(['Heap', 'In use', estimated ? 'Budget (est.)' : 'Budget', ''],
    [...model.heaps.entries()], ([index, heap]) => ({cells: [
      `${index}, ${heap.flags & DEVICE_LOCAL ? 'device-local' : 'host'}${heap.cap ? ', capped' : ''}`,
      formatSize(heap.usage), formatSize(heap.budget),
      bar(heap.usage / heap.budget, heap.usage > 0.9 * heap.budget ? 'danger' : 'usage')]})));
}

function showActivity({activity, since_creation: counters}, run) {
  const facts = [
    activity?.ring_size && `Staging holds ${formatSize(activity.staging_held)}, and its ring of ` +
      `${formatSize(activity.ring_size)} is ${formatShare(activity.ring_used, activity.ring_size)} full.`,
    activity?.frame_heap_held && `Frame heaps hold ${formatSize(activity.frame_heap_held)}; ` +
      `the busiest frame used ${formatSize(activity.frame_heap_peak)}.`,
    activity?.pending_destructions &&
      `Awaiting destruction: ${counted(activity.pending_destructions, 'object')}.`,
    counters && `So far: ${formatSize(counters.uploaded)} uploaded, ${formatSize(counters.moved)} ` +
      `moved, ${formatSize(counters.evicted)} evicted, and ${counted(counters.driver_calls, 'driver call')}.`,
    counters?.driver_calls && !run?.simulated &&
      `The slowest took ${(counters.slowest_driver_call_ns / 1e6).toFixed(2)}\u00a0ms.`,
  ].filter(Boolean);
  byId('activity').replaceChildren(...facts.length ? [element('p', {}, quiet(facts.join(' ')))] : []);
}

// `other` is the model that this one is compared with, if any.
export function showSummary(model, other, run) {
  showTiles(model, other);
  showCauses(model);
  byId('findings').replaceChildren(
    ...findDangers(model, run).map(text => element('li', {className: 'grave'}, text)),
    ...[...explainWaste(model), ...findRemarks(model)].map(text => element('li', {}, text)));
  showPlaces(model);
  showActivity(model, run);
}
