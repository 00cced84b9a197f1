// The bar that picks the moment shown, and the one that it is compared with. Both are kept in the
// address, so that a reload or a link opens the same view.
import {byId, element, plain} from './text.js';

// Gives each moment a title unlike every other's. The peak and the end keep their own.
function entitle(moments) {
  const fixed = {peak: 'Peak', end: 'End'};
  const taken = new Set(moments.map(moment => fixed[moment.kind]));
  for (const moment of moments) {
    moment.title = fixed[moment.kind] ?? plain(moment.label);
    for (let repeat = 2; !fixed[moment.kind] && taken.has(moment.title); repeat++)
      moment.title = `${plain(moment.label)} (${repeat})`;
    taken.add(moment.title);
  }
}

export class MomentPicker {
  // Each of `moments` has its index as `order`. `show` is given the chosen one, and any other.
  constructor(moments, show) {
    Object.assign(this, {moments, show});
    entitle(moments);
    const [shown, other] = [byId('shown'), byId('other')];
    other.append(element('option', {value: -1}, 'nothing'));
    for (const list of [shown, other])
      moments.forEach((moment, value) => list.append(element('option', {value}, moment.title)));
    shown.onchange = () => this.choose(moments[shown.value], this.other);
    other.onchange = () => this.choose(this.shown, moments[other.value]);
    byId('earlier').onclick = () => this.step(-1);
    byId('later').onclick = () => this.step(1);
    byId('swap').onclick = () => this.other && this.choose(this.other, this.shown);
    addEventListener('hashchange', () => this.followAddress());

    // The bar sticks to the top, where it must not cover what takes the focus.
    const bar = byId('moments');
    bar.hidden = moments.length < 2;
    new ResizeObserver(() => {
      document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`;
    }).observe(bar);
  }

  // A run opens at its peak, and two snapshots with the later one compared.
  followAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    const named = key => this.moments.find(moment => moment.title === address.get(key));
    const peak = this.moments.find(moment => moment.kind === 'peak');
    if (named('at')) this.present(named('at'), named('with'));
    else if (peak) this.present(peak);
    else this.present(this.moments.at(-1), this.moments[0]);
  }

  step(direction) {
    const next = this.moments[this.shown.order + direction];
    if (next) this.choose(next, this.other);
  }

  choose(shown, other) {
    this.present(shown, other);
    const address = new URLSearchParams({at: shown.title, ...other && {with: other.title}});
    history.replaceState(null, '', `#${address}`);
  }

  // `other` stays picked while it is the one shown, so that stepping past it does not lose it.
  present(shown, other) {
    Object.assign(this, {shown, other});
    byId('shown').value = shown.order;
    byId('other').value = other?.order ?? -1;
    // A button that was truly disabled would drop the focus.
    byId('earlier').ariaDisabled = shown === this.moments[0];
    byId('later').ariaDisabled = shown === this.moments.at(-1);
    byId('swap').ariaDisabled = !other || other === shown;
    this.show(shown, other === shown ? undefined : other);
  }
}
