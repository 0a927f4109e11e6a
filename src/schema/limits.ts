/** What the loader refuses to go past. docs/contracts.md states each. */
export const LIMITS = {
  fileBytes: 64 * 1024 * 1024,
  /** Levels of lists and mappings in one file, aliases followed. */
  nesting: 256,
  /** The values that the aliases and merge keys of one file may stand for. */
  aliasedValues: 2_000_000,
  /** `$ref`s that are followed one after another, with no field or item in between. */
  referenceDepth: 64,
  /** Levels of folders, which also ends a loop of links. */
  folderDepth: 32,
  /** The most findings of each severity that one load reports. */
  findings: 200,
} as const
