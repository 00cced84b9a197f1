// Appended to a report by report_page, and run in a browser. It uses the page as a reader would,
// through events, text and pixels. The address's fragment names the checks to run.
(() => {
  const failures = [];
  const timings = [];
  addEventListener('error', event => failures.push(event.message));
  addEventListener('securitypolicyviolation', event => failures.push(`loads ${event.blockedURI}`));

  const find = selector => document.querySelector(selector);
  const all = selector => [...document.querySelectorAll(selector)];
  const textOf = selector => find(selector).textContent.replaceAll('\u00a0', ' ');
  const expect = (holds, what) => holds || failures.push(what);
  const expectText = (selector, part) =>
    expect(textOf(selector).includes(part), `${selector} lacks "${part}": ${textOf(selector).slice(0, 300)}`);
  const choose = title => all('nav button').find(button => button.textContent === title).click();

  function search(query) {
    find('#search').value = query;
    find('#search').dispatchEvent(new Event('input'));
  }

  function point(selector, x, y) {
    const box = find(selector).getBoundingClientRect();
    find(selector).dispatchEvent(new PointerEvent('pointermove', {clientX: box.left + x, clientY: box.top + y}));
    return find('#tooltip').hidden ? '' : find('#tooltip').firstChild.textContent;
  }

  function namesUnderPointer() {
    const names = new Set();
    for (let y = 12; y < find('#map').clientHeight; y += 24)
      for (let x = 1; x < find('#map').clientWidth; x += 12) names.add(point('#map', x, y));
    return names;
  }

  function paintedShare(selector) {
    const canvas = find(selector);
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((alpha, at) => at % 4 === 3 && alpha > 200).length / (data.length / 4);
  }

  function timed(what, action) {
    const start = performance.now();
    action();
    find('#map').getContext('2d').getImageData(0, 0, 1, 1);
    timings.push(`${what} ${Math.round(performance.now() - start)} ms`);
  }

  const checks = {
    snapshot() {
      expect(document.title.startsWith('Level 1 </title>'), `the title is ${document.title}`);
      expectText('#tiles', 'Held16.5 MiB');
      expectText('#tiles', 'Live9.7 MiBin 12 allocations');
      expectText('#history-summary', 'There is no history');
      expectText('#categories', '<i>targets</i>');
      expectText('#families', 'trees/oak_#.ktx#2');
      const hovered = namesUnderPointer();
      for (const name of ['\x3c/script><img src=x onerror="document.title=\'broken\'">',
        '\x3c!-- \x3cscript> \'single\' "double" \\ &amp;', 'line\\u2028break\\u000a\\u202eright to left',
        'caf\\xe9 🌲']) {
        expectText('#allocations', name);
        expect(hovered.has(name), `hovering never shows ${name}`);
      }
      expect(hovered.has('Free'), 'hovering never shows free space');
      expect(!find('img'), 'a name became an element');

      const unsearched = paintedShare('#map');
      search('OAK_#');
      expectText('#matches', '2 matches, 585.9 KiB');
      search('foliage');
      expectText('#matches', '5 matches');
      search('.*(');
      expectText('#matches', 'No match');
      expect(unsearched > 0.1, 'the map is blank');
      search('__proto__');
      const fitted = textOf('#scale');
      find('#search').dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
      expect(textOf('#scale') !== fitted && namesUnderPointer().has('__proto__'), 'Enter does not visit a match');
      find('#zoom-fit').click();
      expect(textOf('#scale') === fitted, 'Fit does not undo the zoom');
    },

    vma() {
      expectText('#tiles', 'Held192.1 MiB');
      expectText('#tiles', 'Live70.0 MiBin 132 allocations');
      expectText('#history-summary', 'There is no history');
      expectText('#categories', 'optimal images');
      search('joker');
      expectText('#matches', '32 matches');
    },

    empty() {
      expectText('#tiles', 'Held0 B');
      expectText('#map-summary', 'No blocks are held');
    },

    large() {
      timings.push(`opening ${Math.round(performance.now())} ms`);
      expectText('#tiles', 'in 100,000 allocations');
      expectText('#history-summary', 'of its 4.00 GiB budget');
      expectText('#chart-legend', 'as recorded');
      expect(paintedShare('#chart') > 0.1 && paintedShare('#map') > 0.3, 'a canvas is blank');
      expect(point('#chart', 100, 100).includes('trace line'), 'the chart has no tooltip');
      timed('zoom', () => find('#zoom-in').click());
      timed('search', () => search('image 9999'));
      expectText('#matches', '11 matches');
      timed('another moment', () => choose('<b>thinned</b>'));
      expectText('#tiles', 'in 50,000 allocations');
      expectText('#findings', 'is in texture, type 0');
      search('image 77778');
      find('#search').dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
      expect(namesUnderPointer().has('image 77778'), 'Enter does not visit a match');
    },
  };

  addEventListener('load', () => {
    try {
      const [name, scheme] = location.hash.slice(1).split(',');
      checks[name]();
      const dark = parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128;
      expect(dark === (scheme === 'dark'), `the page is not ${scheme}`);
      expect(!/NaN|undefined|Infinity/.test(document.body.innerText), 'a figure is not a number');
      expect(document.documentElement.scrollWidth <= innerWidth, 'the page scrolls sideways');
    } catch (error) {
      failures.push(error.stack);
    }
    document.body.textContent = failures.length ? `FAILED\n${failures.join('\n')}` : `PASSED ${timings.join(', ')}`;
  });
})();
