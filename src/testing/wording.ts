const MAX_LISTED = 10

export function formatDuration(ms: number): string {
  const units = [
    ['d', 86_400_000],
    ['h', 3_600_000],
    ['min', 60_000],
    ['s', 1000],
  ] as const
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ['ms', 1]
  return `${Number((ms / size).toFixed(1))} ${unit}`
}

/** Each item on a line of its own, to follow a colon. A long list is cut short. */
export function bulleted(items: readonly string[]): string {
  const shown = items.slice(0, MAX_LISTED)
  if (items.length > MAX_LISTED) shown.push(`and ${items.length - MAX_LISTED} more`)
  return shown.map((item) => `\n  - ${item}`).join('')
}
