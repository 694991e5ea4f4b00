import { type Descent, descend } from './schema/descend.ts'
import { isSupportedJsonSchema, type JsonSchemaNode } from './schema/subset.ts'
import type { ToolSchema } from './types.ts'

export interface ToolSdkSchema extends ToolSchema {
  output: JsonSchemaNode
}

interface TypeText {
  text: string
  /** Holds a union or an intersection, so it takes parentheses before `[]`. */
  compound: boolean
}

const GUIDANCE = `## Programs for run_code

Give \`run_code\` a short \`description\` of your program and its \`code\`: the body of an async TypeScript function. Types are removed, not checked, so leave out \`enum\`, namespaces and other syntax that needs compiling.

- \`await tools.name(args)\` runs a tool and gives its value, typed below. Write \`tools["some-name"](args)\` when the name is not an identifier. Pass plain JSON: no \`undefined\`, \`NaN\` or class instances.
- When a tool fails, its promise rejects with a \`ToolCallError\` holding \`toolName\` and \`message\`. Catch it to carry on.
- Calls start in the order you make them. Under \`Promise.all\`, those that are safe to overlap do; the others run one at a time.
- You will see only what you \`return\` or \`console.log\`, and any images that tools produce. Filter large values in the program.

Declarations:`

const JSON_VALUE = 'type JsonValue = null | boolean | number | string | JsonValue[] | { [key: string]: JsonValue }'

const GLOBALS = `type ToolName = keyof ToolOutputMap

declare class ToolCallError extends Error {
  readonly name: "ToolCallError";
  readonly toolName: ToolName;
}

declare const tools: {
  [K in ToolName]: (args: ToolArgsMap[K]) => Promise<ToolOutputMap[K]>;
}`

function leaf(text: string): TypeText {
  return { text, compound: /[|&]/.test(text) }
}

function keyText(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name)
}

/** One member on a new line. Its description stays on one line and cannot close its own comment. */
function memberText(head: string, type: string, description: unknown, indent: number): string {
  const newline = `\n${'  '.repeat(indent)}`
  const member = `${newline}${head}: ${type};`
  if (typeof description !== 'string' || description === '') return member
  return `${newline}/** ${description.replace(/\s+/g, ' ').trim().replaceAll('*/', '*\\/')} */${member}`
}

function* objectType(node: JsonSchemaNode, indent: number): Descent<TypeText> {
  const open = node.additionalProperties !== false
  const required = new Set(node.required)
  let members = ''
  let compound = open
  for (const [name, property] of Object.entries(node.properties ?? {})) {
    const type = yield typeOf(property, indent + 1)
    members += memberText(keyText(name) + (required.has(name) ? '' : '?'), type.text, property.description, indent + 1)
    compound ||= type.compound || /[|&]/.test(name + (property.description ?? ''))
  }
  if (members === '') return leaf(open ? 'Record<string, JsonValue>' : 'Record<string, never>')
  return { text: `{${members}\n${'  '.repeat(indent)}}${open ? ' & Record<string, JsonValue>' : ''}`, compound }
}

function* typeOf(node: JsonSchemaNode, indent: number): Descent<TypeText> {
  if (node.oneOf) {
    let text = ''
    for (const branch of node.oneOf) text += (text === '' ? '' : ' | ') + (yield typeOf(branch, indent)).text
    return { text, compound: true }
  }
  if (node.type === 'object') return yield objectType(node, indent)
  if (node.type === 'array') {
    const { text, compound } = yield typeOf(node.items ?? {}, indent)
    return { text: compound ? `(${text})[]` : `${text}[]`, compound }
  }
  const literals = node.const === undefined ? node.enum : [node.const]
  if (literals) return leaf(literals.map((literal) => JSON.stringify(literal)).join(' | '))
  return leaf(node.type === 'integer' ? 'number' : (node.type ?? 'JsonValue'))
}

/** The TypeScript type of a schema in the strict subset, and `unknown` for anything else. Never throws. */
export function jsonSchemaToTs(schema: unknown, indent = 0): string {
  try {
    return isSupportedJsonSchema(schema) ? descend(typeOf(schema, indent)).text : 'unknown'
  } catch {
    return 'unknown'
  }
}

/** The prompt section that teaches a model Code Mode. The same tools in any order give the same bytes. */
export function renderToolsSdk(schemas: readonly ToolSdkSchema[]): string {
  return `${GUIDANCE}\n\n\`\`\`ts\n${renderDeclarations(schemas)}\n\`\`\``
}

export function renderDeclarations(schemas: readonly ToolSdkSchema[]): string {
  const tools = schemas.toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name))
  const declare = (name: string, member: (tool: ToolSdkSchema) => string) =>
    `interface ${name} {${tools.map(member).join('')}${tools.length > 0 ? '\n' : ''}}`
  const declarations = [
    JSON_VALUE,
    declare('ToolArgsMap', (tool) =>
      memberText(keyText(tool.name), jsonSchemaToTs(tool.parameters, 1), tool.description, 1),
    ),
    declare('ToolOutputMap', (tool) => memberText(keyText(tool.name), jsonSchemaToTs(tool.output, 1), undefined, 1)),
    GLOBALS,
  ]
  return declarations.join('\n\n')
}
