const MAX_LISTED = 10

/** Each item on a line of its own, to follow a colon. A long list is cut short. */
export function bulleted(items: readonly string[]): string {
  const shown = items.slice(0, MAX_LISTED)
  if (items.length > MAX_LISTED) shown.push(`and ${items.length - MAX_LISTED} more`)
  return shown.map((item) => `\n  - ${item}`).join('')
}
