/** The candidate that `word` is most likely a slip for: one edit away in a short word, two in a longer one. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined
  let bound = word.length < 6 ? 2 : 3
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= bound) continue
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase())
    if (distance < bound) [best, bound] = [candidate, distance]
  }
  return best
}

/** Insertions, deletions, substitutions and swaps of neighbours each count one. */
function editDistance(a: string, b: string): number {
  const rows: number[][] = []
  const at = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (rows[i - 1]?.[j - 1] ?? 0))
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = []
    rows.push(row)
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1]
      const substitution = at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1)
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, substitution, swapped ? at(i - 2, j - 2) + 1 : i + j))
    }
  }
  return at(a.length, b.length)
}
