// Runs the tool that STOWAGE names, and opens its pages in the `chromium` on PATH, or the browser
// that CHROMIUM names. The checks use a page as a reader does: by pointer, keys, text and pixels.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join, resolve} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';
import {chromium} from 'playwright-core';

export const root = fileURLToPath(new URL('../..', import.meta.url));
const tool = resolve(process.env.STOWAGE ?? join(root, 'build/stowage'));
const folder = mkdtempSync(join(tmpdir(), 'stowage-report-'));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], {encoding: 'utf8'}).trim(),
  args: ['--disable-gpu', '--disable-quic'],
});

const context = await browser.newContext();

export async function finish() {
  await browser.close();
  rmSync(folder, {recursive: true});
}

// Files are in a scratch folder.
export const stowage = (...words) => execFileSync(tool, words,
  {cwd: folder, encoding: 'utf8', maxBuffer: 1 << 28, env: {...process.env, STOWAGE_PIPELINE_CACHE_DIR: 'off'}});
export const save = (name, text) => writeFileSync(join(folder, name), text);

// As the command line would write it.
const asPlain = text => text.replaceAll('\u00a0', ' ').replaceAll('−', '-');

export function assertIncludes(text, part) {
  assert.ok(text.includes(part), `"${part}" is not in: ${text.slice(0, 400)}`);
}

class Reader {
  constructor(page) {
    this.page = page;
  }

  async text(selector) {
    return asPlain(await this.page.locator(selector).first().textContent());
  }

  async expect(selector, part) {
    assertIncludes(await this.text(selector), part);
  }

  // Each row as its cells' texts.
  async rows(selector) {
    const rows = await this.page.$$eval(`${selector} tr:has(td)`,
      all => all.map(row => [...row.cells].map(cell => cell.textContent)));
    return rows.map(row => row.map(asPlain));
  }

  // Each tile's figure, under its label.
  async tiles(selector) {
    const tiles = await this.page.$$eval(`${selector} > div`,
      all => all.map(tile => [tile.firstChild.textContent, tile.querySelector('b').textContent]));
    return Object.fromEntries(tiles.map(tile => tile.map(asPlain)));
  }

  show(label) {
    return this.page.selectOption('#shown', {label});
  }

  compareWith(label) {
    return this.page.selectOption('#other', {label});
  }

  picked(selector) {
    return this.page.$eval(selector, list => list.selectedOptions[0].text);
  }

  // Gives the count of matches.
  async search(query) {
    await this.page.fill('#search', query);
    return this.matches();
  }

  async matches() {
    return Number(/([\d,]+) match/.exec(await this.text('#matches'))?.[1].replaceAll(',', '') ?? 0);
  }

  clickRow(selector, name) {
    return this.page.locator(`${selector} td.name button`).getByText(name, {exact: true}).first().click();
  }

  // After the events and the drawing that are due.
  settle() {
    return this.page.evaluate(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  // Brings the map into view, and gives a point of it as one of the window.
  async inMap(x, y) {
    await this.page.$eval('#map-panel', panel => panel.scrollIntoView());
    await this.settle();
    const box = await this.page.locator('#map').boundingBox();
    return [box.x + x, box.y + y];
  }

  // Its text, or null while it is hidden.
  tooltip() {
    return this.page.$eval('#tooltip', box => box.hidden ? null : box.textContent);
  }

  // How many of the map's pixels have the colour of a variable of the style sheet.
  async pixels(variable) {
    await this.settle();
    return this.page.$eval('#map', (canvas, name) => {
      const probe = new OffscreenCanvas(1, 1).getContext('2d');
      probe.fillStyle = getComputedStyle(canvas).getPropertyValue(name);
      probe.fillRect(0, 0, 1, 1);
      const words = (pen, width, height) => new Uint32Array(pen.getImageData(0, 0, width, height).data.buffer);
      const [colour] = words(probe, 1, 1);
      return words(canvas.getContext('2d'), canvas.width, canvas.height).filter(pixel => pixel === colour).length;
    }, variable);
  }
}

// Runs `check` on a page, and then what must hold of every page in every state.
export async function read(name, check, {width = 1280, height = 900, colorScheme = 'light'} = {}) {
  const page = await context.newPage();
  await page.setViewportSize({width, height});
  await page.emulateMedia({colorScheme});
  const address = pathToFileURL(join(folder, name)).href;
  const faults = [];
  page.on('pageerror', error => faults.push(error.stack));
  page.on('console', message => message.type() === 'error' && faults.push(message.text()));
  page.on('request', request => request.url().startsWith(address) || faults.push(`loads ${request.url()}`));
  try {
    await page.goto(address);
    assert.deepEqual(faults, []);
    await check(new Reader(page), page);
    assert.deepEqual(faults, []);
    assert.doesNotMatch(await page.innerText('body'), /NaN|undefined|Infinity|\bnull\b/);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'it scrolls sideways');
  } finally {
    await page.close();
  }
}
