// node-opcua's server. Its one argument is JSON: port, folder, types, and any of secure, password
// and maxNodesPerRead. Each line of input is a list of [name, value, status]. Three
// statuses are not OPC UA's: Slow sets how many ms a read of that node takes, Limit sets a limit on
// nodes a read, and Late adds the node in a namespace that is registered only now.
const readline = require("node:readline");
const opcua = require("node-opcua");

const options = JSON.parse(process.argv[2]);
const say = (word) => process.stdout.write(`${word}\n`);
console.log = console.error; // the library's own remarks must not pass for an answer

async function main() {
  const { None, Sign, SignAndEncrypt } = opcua.MessageSecurityMode;
  const trust = (name) =>
    new opcua.OPCUACertificateManager({
      rootFolder: `${options.folder}/${name}`,
      automaticallyAcceptUnknownCertificate: !options.strict,
    });
  const server = new opcua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: options.port,
    securityModes: options.modes.map((mode) => ({ None, Sign, SignAndEncrypt })[mode]),
    securityPolicies: options.policies.map((policy) => opcua.SecurityPolicy[policy]),
    serverCertificateManager: trust("pki"),
    userCertificateManager: trust("users"),
    allowAnonymous: !options.password,
    userManager: { isValidUser: (name, word) => name === "reader" && word === options.password },
    serverCapabilities: {
      maxSessions: options.maxSessions,
      operationLimits: { maxNodesPerRead: options.maxNodesPerRead ?? 0 },
    },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const namespace = space.registerNamespace("urn:example:tbm");
  const machine = namespace.addObject({
    organizedBy: space.rootFolder.objects,
    browseName: "Machine",
    nodeId: "s=Machine",
  });
  const variables = {};
  for (const [name, dataType] of Object.entries(options.types)) {
    const settings = { componentOf: machine, browseName: name, nodeId: `s=${name}`, dataType };
    variables[name] = namespace.addVariable(settings);
  }
  const tricks = {
    Slow(name, delay) {
      const variable = variables[name];
      variable.refreshFunc = (done) => setTimeout(() => done(null, variable.readValue()), delay);
    },
    Limit(name, limit) {
      const published = space.findNode("i=11705");
      published.readValue = () => new opcua.DataValue({ value: { dataType: "UInt32", value: 0 } });
      server.engine.serverCapabilities.operationLimits.maxNodesPerRead = limit;
    },
    Late(name, value) {
      const settings = { componentOf: machine, browseName: name, nodeId: `s=${name}` };
      const late = space.registerNamespace("urn:example:late");
      late.addVariable({ ...settings, dataType: "Double", value: { dataType: "Double", value } });
    },
  };
  await server.start();
  say("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    for (const [name, sent, status] of JSON.parse(line)) {
      if (status in tricks) {
        tricks[status](name, sent);
        continue;
      }
      const dataType = options.types[name];
      const value = dataType === "DateTime" ? new Date(sent * 1000) : (sent ?? NaN);
      const arrayType = opcua.VariantArrayType.Scalar;
      variables[name].setValueFromSource({ dataType, arrayType, value }, opcua.StatusCodes[status]);
    }
    say("done");
  }
  process.exit(0);
}

main();
