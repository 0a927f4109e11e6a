import { readFileSync } from 'node:fs'
import { check_compat, initSync } from 'jsoncompat'

initSync({ module: readFileSync(new URL('node_modules/jsoncompat/jsoncompat_wasm_bg.wasm', import.meta.url)) })

export function judge(before, after) {
  const texts = [before, after].map((schema) => JSON.stringify(schema))
  return ['deserializer', 'serializer'].map((role) => (check_compat(...texts, role) ? 'yes' : 'no'))
}
