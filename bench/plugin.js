import { TOOLS } from './tools.js'

export const inject = ['tools']

/** Registers the benchmark's tools with toolfleet or DSH. `extra` adds that many more, each with a schema of its own. */
export function apply(ctx, { only, extra = 0 } = {}) {
  const register = (name, { parameters, output, shared, run }) =>
    ctx.tools.register({
      name,
      description: `The benchmark's ${name} tool.`,
      parameters,
      output: { schema: output, render: () => [{ type: 'text', text: `${name} finished` }] },
      isConcurrencySafe: () => shared === true,
      execute: run,
    })
  for (const name of only ?? Object.keys(TOOLS)) register(name, TOOLS[name])
  for (let index = 0; index < extra; index++) {
    const parameters = { type: 'object', properties: { [`option_${index}`]: { type: 'string' } } }
    register(`extra_${index}`, { ...TOOLS.any, parameters })
  }
}
