export const KEYS = Array.from({ length: 200 }, (_, n) => `key-${n}`)

/** How many events of each key have been published, or applied. */
export const counts = { name: 'counts', primaryKey: ['name'] }
/** How many events the producers should have published in all. */
export const target = { name: 'target', primaryKey: ['name'] }
/** Events that a consumer got out of turn. */
export const wrongs = { name: 'wrongs', primaryKey: ['id'] }
