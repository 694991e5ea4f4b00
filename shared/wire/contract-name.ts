/** A contract is written `<tool name>@<digest>`. */
export function toolNameOf(contract: string): string {
  return contract.slice(0, contract.indexOf('@'))
}
