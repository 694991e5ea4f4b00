/** A fault in the config, a plugin or the broker's set-up. Its message is complete, so commands print no stack. */
export class SetupError extends Error {
  override name = 'SetupError'
}
