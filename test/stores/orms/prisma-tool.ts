import { createService } from 'eventseal'
import { postgresStore } from 'eventseal/postgres'
import { PrismaClient, PrismaPg } from '../../../.cache/prisma/index.js'
import { type Setting, tool } from './tools.js'

export function withPrisma({ pool, url, broker }: Setting) {
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) })
  const store = postgresStore(pool, { orm: prisma })
  const service = createService({ name: 'shop', store, broker })
  // @ts-expect-error The transaction knows the models.
  void (() => service.transaction((tx) => tx.missing))
  return tool(service, {
    store,
    root: prisma,
    begin: (work) => prisma.$transaction(work),
    write: (tx, id) => tx.accounts.create({ data: { id } }),
    close: () => prisma.$disconnect(),
  })
}
