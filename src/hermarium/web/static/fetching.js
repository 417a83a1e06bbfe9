// Pages update themselves from the same addresses that work without scripts.

export async function fetchPage(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(`${response.status} for ${address}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey || event.button);
