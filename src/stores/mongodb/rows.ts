import type { ClientSession, Collection, Document, FindOptions } from 'mongodb'
import { keyOf } from '../key-of.js'
import type { AnyTable, Change, Query, Rows, Table, Where } from '../rows.js'
import type { Database } from './database.js'

type AnyRow = Record<string, unknown>

/** Only a write that changes a document locks it. In eventseal's own documents, this field is there to be changed. */
const LOCK = '_eventseal_lock'
/** Up to this many rows, one round trip of upserts beats two for a read and an insert. */
const FEW = 4

/** Outside a transaction, an operation is atomic for each document. */
export class MongoRows implements Rows {
  readonly #database: Database
  readonly #session: ClientSession | undefined

  constructor(database: Database, session: ClientSession | undefined) {
    this.#database = database
    this.#session = session
  }

  find<Row>(table: Table<Row>, { where, orderBy, limit, lock }: Query<Row>): Promise<Row[]> {
    return this.#on(table, async (collection, session) => {
      const sort = orderBy && Object.fromEntries(orderBy.map((name) => [name, 1 as const]))
      const found = await this.#find(collection, this.#filter(table, where), limit, { sort })
      if (lock && session && found.length > 0) {
        const chosen = { _id: { $in: found.map(({ _id }) => _id) } }
        await collection.updateMany(chosen, { $inc: { [LOCK]: 1 } }, { session })
        if (!table.columns) await collection.updateMany(chosen, { $unset: { [LOCK]: 1 } }, { session })
      }
      return found.map((document) => this.#database.documents.row(table, document) as Row)
    })
  }

  count<Row>(table: Table<Row>, where: Where<Row>): Promise<number> {
    return this.#on(table, (collection, session) => collection.countDocuments(this.#filter(table, where), { session }))
  }

  /** Never by trying it, because a duplicate key would end the transaction. */
  async insert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<Row[]> {
    if (this.#session && table.columns && rows.length > FEW)
      return this.#insertUnseen(table, rows as AnyRow[]) as Promise<Row[]>
    const upserted = await this.#upsert(table, rows as AnyRow[], (fields) => ({ $setOnInsert: fields }))
    return rows.filter((_, index) => index in upserted)
  }

  async put<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void> {
    await this.#upsert(table, rows as AnyRow[], (fields) => ({ $set: fields, $inc: this.#locking(table) }))
  }

  update<Row>(table: Table<Row>, where: Where<Row>, { set = {}, add = {} }: Change<Row>): Promise<number> {
    return this.#on(table, async (collection, session) => {
      const change = { $set: this.#database.documents.fields(table, set), $inc: { ...add, ...this.#locking(table) } }
      return (await collection.updateMany(this.#filter(table, where), change as Document, { session })).matchedCount
    })
  }

  remove<Row>(table: Table<Row>, where: Where<Row>, limit?: number): Promise<number> {
    return this.#on(table, async (collection, session) => {
      const filter = this.#filter(table, where)
      if (limit === undefined) return (await collection.deleteMany(filter, { session })).deletedCount
      const chosen = await this.#find(collection, filter, limit, { projection: { _id: 1 } })
      if (chosen.length === 0) return 0
      const stillMatching = { $and: [{ _id: { $in: chosen.map(({ _id }) => _id) } }, filter] }
      return (await collection.deleteMany(stillMatching, { session, hint: '_id_' })).deletedCount
    })
  }

  /** Half the work of upserts. A key that a rival takes after the transaction's snapshot is a write conflict. */
  #insertUnseen(table: AnyTable, rows: readonly AnyRow[]): Promise<AnyRow[]> {
    const { documents } = this.#database
    return this.#on(table, async (collection, session) => {
      const taken = await collection
        .find(documents.amongKeys(table, rows), { session, batchSize: rows.length + 1 })
        .toArray()
      const keys = new Set(taken.map((document) => keyOf(table, documents.row(table, document))))
      const free = keys.size === 0 ? [...rows] : rows.filter((row) => !keys.has(keyOf(table, row)))
      const names = Object.keys(table.columns ?? {})
      if (free.length > 0)
        await collection.insertMany(
          free.map((row) => documents.fields(table, row, names)),
          { session },
        )
      return free
    })
  }

  /** To the driver, a limit of 0 is no limit. */
  async #find(
    collection: Collection,
    filter: Document,
    limit: number | undefined,
    options: FindOptions,
  ): Promise<Document[]> {
    if (limit === 0) return []
    return collection.find(filter, { ...options, limit, batchSize: limit, session: this.#session }).toArray()
  }

  /** Gives the ids of the new documents, by the index of their row. */
  async #upsert(table: AnyTable, rows: readonly AnyRow[], update: (fields: Document) => Document): Promise<object> {
    if (rows.length === 0) return {}
    const { documents } = this.#database
    const operations = rows.map((row) => {
      const key = Object.entries(documents.fields(table, row, table.primaryKey))
      const filter = Object.fromEntries(key.map(([name, value]) => [name, { $eq: value }]))
      const fields = documents.fields(table, row, Object.keys(table.columns ?? row))
      return { updateOne: { filter, update: update(fields), upsert: true } }
    })
    return (await this.#on(table, (collection, session) => collection.bulkWrite(operations, { session }))).upsertedIds
  }

  #locking(table: AnyTable): Document {
    return this.#session && table.columns ? { [LOCK]: 1 } : {}
  }

  #filter<Row>(table: AnyTable, where: Where<Row>): Document {
    return this.#database.documents.filter(table, where)
  }

  #on<Result>(
    table: AnyTable,
    work: (collection: Collection, session: ClientSession | undefined) => Promise<Result>,
  ): Promise<Result> {
    return this.#database.run(this.#session, () => work(this.#database.collection(table), this.#session))
  }
}
