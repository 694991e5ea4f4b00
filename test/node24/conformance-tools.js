// The tools that the MCP conformance suite expects a server to have.
import { setTimeout as delay } from 'node:timers/promises'

export const inject = ['tools']

const text = (words) => ({ type: 'text', text: words })
const image = { type: 'image', mimeType: 'image/png', data: Buffer.from('pixels').toString('base64') }
const audio = { type: 'audio', mimeType: 'audio/wav', data: Buffer.from('samples').toString('base64') }
const resource = { type: 'resource', resource: { uri: 'test://notes', mimeType: 'text/plain', text: 'Some notes.' } }

export function apply(ctx) {
  const tool = (name, execute, parameters = { type: 'object' }) =>
    ctx.tools.register({
      name,
      description: `Serves the scenario of ${name}.`,
      parameters,
      output: { schema: { type: 'array' }, render: (_args, blocks) => blocks },
      execute,
    })

  tool('test_simple_text', async () => [text('Some text.')])
  tool('test_image_content', async () => [image])
  tool('test_audio_content', async () => [audio])
  tool('test_embedded_resource', async () => [resource])
  tool('test_multiple_content_types', async () => [text('Three kinds:'), image, resource])
  tool('test_error_handling', () => Promise.reject(new Error('it failed on purpose')))
  tool('test_tool_with_progress', async (_args, exec) => {
    for (const current of [0, 50, 100]) {
      exec.progress({ current, total: 100 })
      await delay(250)
    }
    return [text('Done.')]
  })
  tool('json_schema_2020_12_tool', async () => [], {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    $defs: { address: { type: 'object', properties: { city: { type: 'string' } } } },
    properties: { address: { $ref: '#/$defs/address' } },
    additionalProperties: false,
  })
}
