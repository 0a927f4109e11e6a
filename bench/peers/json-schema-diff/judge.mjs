import jsonSchemaDiff from 'json-schema-diff'

export async function judge(sourceSchema, destinationSchema) {
  const { removalsFound, additionsFound } = await jsonSchemaDiff.diffSchemas({ sourceSchema, destinationSchema })
  return [removalsFound, additionsFound].map((found) => (found ? 'no' : 'yes'))
}
