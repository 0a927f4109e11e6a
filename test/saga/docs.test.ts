import { readFileSync } from 'node:fs'
import { load } from 'js-yaml'
import { expect, test } from 'vitest'
import { createTrip } from '../../examples/trips/services/trip-sagas.js'
import { twoVersions } from '../../src/index.js'
import { sqliteStore } from '../../src/sqlite.js'

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8')
const page = read('docs/sagas.md')

test('the page on sagas shows the diagram that Create Trip gives', () => {
  const trips = twoVersions(sqliteStore(':memory:'), { table: 'trips', key: 'id' })
  expect(page).toContain(`\`\`\`mermaid\n${createTrip({ trips }).toMermaid()}\`\`\``)
})

test('its operation is that of the contract', () => {
  expect(load(read('schemas/trip-commands.yaml'))).toMatchObject(load(/```yaml\n(.*?)```/s.exec(page)[1]))
})
