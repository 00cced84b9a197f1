// Reads the page's snapshots when they are first shown. Each is stored whole, or as an array that
// spells its text from the lines of the one before (tools/report/delta.h).

export class Snapshots {
  constructor(elements) {
    Object.assign(this, {elements, parsed: [], spelled: -1, lines: []});
  }

  stored(index) {
    return this.parsed[index] ??= JSON.parse(this.elements[index].textContent);
  }

  // A new object, which the caller may change.
  read(index) {
    if (!Array.isArray(this.stored(index))) return structuredClone(this.stored(index));
    if (index < this.spelled) this.spelled = -1;
    while (this.spelled < index) this.applyDelta(this.stored(++this.spelled));
    return JSON.parse(this.lines.join(''));
  }

  applyDelta(delta) {
    const lines = [];
    for (const piece of delta) {
      const taken = Array.isArray(piece)
        ? this.lines.slice(piece[0], piece[0] + piece[1]) : piece.split('\n').slice(0, -1);
      for (const line of taken) lines.push(line);
    }
    this.lines = lines;
  }
}
