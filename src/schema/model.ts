import type { Definitions } from '../contract/definitions.js'
import type { Json, JsonSchema } from '../contract/json.js'

/** A place in a source file. Lines and columns count from 1. */
export interface Place {
  readonly file: string
  readonly line: number
  readonly column: number
}

/** Something that a command has to say about a contract. */
export interface Finding extends Place {
  /** A stable id, such as `field-removed`. */
  readonly rule: string
  readonly severity: 'error' | 'warning' | 'info'
  readonly event: string | null
  /** The field concerned, as a JSON pointer into the payload. */
  readonly pointer: string
  readonly message: string
  readonly witness?: Json
}

export const MODES = ['additive', 'full', 'backward', 'forward'] as const
export type Mode = (typeof MODES)[number]

/**
 * A schema in canonical form: self-contained JSON Schema 2020-12, whatever dialect it was written in. Every `$ref` is
 * `#/$defs/<Name>` into the root's `$defs`, under a stable name. Annotations and `x-extensible-enum` are kept.
 */
export interface LoadedSchema {
  readonly schema: JsonSchema
  /** `schema` without its `$defs`. */
  readonly root: JsonSchema
  /** The shared schemas of the whole contract: one object, whichever of its events it is reached from. */
  readonly definitions: Definitions
  /** Where the node or keyword at this JSON pointer into `schema` was written, or its nearest written parent. */
  placeOf(pointer: string): Place
}

export interface EventModel {
  /** PascalCase, and unique within its contract. */
  readonly name: string
  /** The CloudEvents type on the wire. */
  readonly type: string
  /** `{name}` marks a parameter. */
  readonly topics: readonly [string, ...string[]]
  /** `x-key`: a JSON pointer to the partition key in the payload. */
  readonly key: string | undefined
  /** The schema of the key in the Kafka binding. */
  readonly keySchema: LoadedSchema | undefined
  readonly contentType: string
  /** `x-compatibility` on the message or schema file itself, which overrides the contract's. */
  readonly mode?: Mode | undefined
  /** The payload describes a whole structured-mode CloudEvent. */
  readonly cloudEvent: boolean
  readonly payload: LoadedSchema
  readonly headers: LoadedSchema | undefined
  /** An object schema with one property for each parameter of the topics. */
  readonly parameters: LoadedSchema | undefined
  readonly description: string | undefined
  readonly deprecated: boolean
  readonly examples: readonly { readonly payload: Json; readonly place: () => Place }[]
  /** What the application that the document describes does with the message. */
  readonly actions: readonly ('send' | 'receive')[]
  /** For a request: the names of its success replies, and of its refusals, which say `x-refusal: true`. */
  readonly replies: readonly string[]
  readonly refusals: readonly string[]
  /** Where the message, or one of its facets, was written. */
  placeOf(facet?: 'topic' | 'key' | 'type' | 'contentType'): Place
}

/** One AsyncAPI document, or the plain JSON Schema files of one folder. */
export interface Contract {
  readonly kind: 'asyncapi' | 'json-schema'
  /** The document, the single schema file, or the folder of schema files. */
  readonly path: string
  readonly title: string
  readonly description: string | undefined
  /** `x-compatibility`. */
  readonly mode: Mode
  readonly events: readonly EventModel[]
}

/** Where the loader reads from: the disk, or a git revision. Paths are absolute. */
export interface Files {
  kind(path: string): 'file' | 'folder' | undefined
  list(folder: string): string[]
  read(file: string): Uint8Array
}

export interface LoadOptions {
  files?: Files
  /** Turns a keyword that looks misspelt from an error into a warning. */
  lenient?: boolean
  /** Leaves out messages whose payload is not JSON Schema, with a warning, where they would be an error. */
  skipUnsupported?: boolean
  /** The warnings will not be read, so work that only serves them is skipped. */
  quiet?: boolean
  /** URL prefixes, each with the local file or folder that stands for it. */
  urlMap?: Readonly<Record<string, string>>
}

export interface Loaded {
  readonly contracts: readonly Contract[]
  readonly warnings: readonly Finding[]
  /** Every file that was read. */
  readonly files: readonly string[]
}
