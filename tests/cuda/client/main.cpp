#include "cuda/client/client.h"

int main(int argc, char** argv) {
  using namespace client;
  Scenarios scenarios;
  for (const auto more :
       {launchScenarios, memoryScenarios, moduleScenarios, streamScenarios, observerScenarios,
        stressScenarios, blockingScenarios, failureScenarios, entryPointScenarios, graphScenarios,
        machineCodeScenarios, hiddenStateScenarios, textureScenarios, waitingScenarios,
        watchScenarios}) {
    scenarios.merge(more());
  }
  require(argc > 1 && scenarios.contains(argv[1]), "the name of a scenario");
  Client client({argv + 2, argv + argc});
  scenarios.at(argv[1])(client);
}
