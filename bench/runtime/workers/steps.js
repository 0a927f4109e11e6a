export const STEPS = ['reserve', 'book', 'charge', 'confirm']

export const CREATE_STEPS =
  'CREATE TABLE steps (position bigserial PRIMARY KEY, saga text NOT NULL, step text NOT NULL)'

/** All that a step does: one prepared statement. */
export async function recordStep(client, saga, step) {
  await client.query({
    name: 'record-step',
    text: 'INSERT INTO steps (saga, step) VALUES ($1, $2)',
    values: [saga, step],
  })
}
