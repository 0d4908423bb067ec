// What is being looked at lives in the address, as #INCIDENT or #INCIDENT/RUN, so links and history work.

export function here() {
  const [incident, run] = location.hash.slice(1).split("/");
  return { incident, run };
}

export const link = (incident, run) => `#${incident}${run ? `/${run}` : ""}`;
