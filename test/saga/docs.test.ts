import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { createTrip } from '../../examples/trips/services/trip-sagas.js'
import { twoVersions } from '../../src/index.js'
import { sqliteStore } from '../../src/sqlite.js'

test('the page on sagas shows the diagram that Create Trip gives', () => {
  const trips = twoVersions(sqliteStore(':memory:'), { table: 'trips', key: 'id' })
  const page = readFileSync(new URL('../../docs/sagas.md', import.meta.url), 'utf8')
  expect(page).toContain(`\`\`\`mermaid\n${createTrip({ trips }).toMermaid()}\`\`\``)
})
