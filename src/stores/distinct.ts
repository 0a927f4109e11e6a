import type { Rows, Table, Where } from './rows.js'

/** The values of a text column that leads an index, with one look-up for each, however many rows have it. */
export async function distinct<Row>(
  rows: Rows,
  table: Table<Row>,
  column: keyof Row & string,
  where: Where<Row> = {},
): Promise<string[]> {
  const values: string[] = []
  for (;;) {
    const after = { ...where, [column]: { gt: values.at(-1) ?? '' } }
    const [next] = await rows.find(table, { where: after, orderBy: [column], limit: 1 })
    if (!next) return values
    values.push(String(next[column]))
  }
}
