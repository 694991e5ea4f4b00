import type { ListFormat } from '../../coordinator/index.ts'
import type { ToolSchema } from '../../shared/contract/types.ts'
import { note, print, printJson } from '../output.ts'
import { type AgentOptions, withAgent } from '../with-agent.ts'

export function run(options: AgentOptions & { json?: boolean; format?: ListFormat | 'ts' }): Promise<void> {
  return withAgent(options, (fleet, agent) => {
    const { format } = options
    if (format === 'ts') return print(fleet.declarations(agent))
    if (format) return printJson(fleet.tools({ agent, format }))
    const tools = fleet.tools({ agent }).map((tool) => tool.function)
    if (options.json) printJson(tools)
    else if (tools.length > 0) print(tools.map(describeTool).join('\n'))
    else if (options.scope) note(`The scope "${options.scope}" has no tools.`)
    else note(`There are no tools. Add a plugin to a pool in ${options.config}.`)
  })
}

function describeTool({ name, description, parameters }: ToolSchema): string {
  const required = new Set(parameters.required as string[] | undefined)
  const names = Object.keys(parameters.properties ?? {}).map((key) => (required.has(key) ? key : `${key}?`))
  return `${name}(${names.join(', ')})\n${description.trim().replace(/^/gm, '    ')}`
}
