import { conjuncts, type Definitions, nameOfReference } from '../contract/definitions.js'
import { isRuntimeHeader } from '../contract/envelope.js'
import { isObject, type JsonSchema, type SchemaObject } from '../contract/json.js'
import { declaredNames, propertySchema } from '../contract/schema-parts.js'
import { isSchema } from '../contract/subschemas.js'

function fieldSchemas(schema: JsonSchema, name: string, definitions: Definitions): JsonSchema[] {
  return conjuncts(schema, definitions).flatMap((part): JsonSchema[] => [propertySchema(part, name)].filter(isSchema))
}

/** Whether a payload schema describes a whole CloudEvent, and not only its `data`. */
export function isCloudEvent(payload: JsonSchema, definitions: Definitions): boolean {
  const parts = conjuncts(payload, definitions)
  return ['specversion', 'id', 'source', 'type'].every((name) =>
    parts.some((part) => isSchema(propertySchema(part, name))),
  )
}

/** The one text that a schema allows in a field, if it allows only one. */
export function fixedText(schema: JsonSchema, name: string, definitions: Definitions): string | undefined {
  return fieldSchemas(schema, name, definitions)
    .flatMap((field) => conjuncts(field, definitions))
    .map((part) => part.const ?? (Array.isArray(part.enum) && part.enum.length === 1 ? part.enum[0] : undefined))
    .find((value) => typeof value === 'string')
}

/** A header schema without the headers that the runtime fills in, which neither a producer nor a handler deals with. */
export function ownHeaders(headers: JsonSchema, definitions: Definitions, seen: readonly unknown[] = []): JsonSchema {
  const names = conjuncts(headers, definitions).flatMap(declaredNames)
  if (!isObject(headers) || seen.includes(headers) || names.every(isOwn)) return headers
  const { $ref, ...own }: SchemaObject = headers
  const strip = (part: JsonSchema): JsonSchema => ownHeaders(part, definitions, [...seen, headers])
  if (isObject(own.properties)) {
    own.properties = Object.fromEntries(Object.entries(own.properties).filter(([name]) => isOwn(name)))
  }
  if (Array.isArray(own.required)) own.required = own.required.filter(isOwn)
  if (Array.isArray(own.allOf)) own.allOf = own.allOf.map(strip)
  if (typeof $ref !== 'string') return own
  const target = strip(definitions[nameOfReference($ref)] ?? true)
  return Object.keys(own).length === 0 ? target : { ...own, allOf: [...((own.allOf ?? []) as JsonSchema[]), target] }
}

function isOwn(header: string): boolean {
  return !isRuntimeHeader(header.toLowerCase())
}
