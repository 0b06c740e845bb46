"""A simulated drive, and a PLC that serves any log.

Rock comes in units of five types, from tuff at about 50 MPa to granite at about 150 MPa, with fault
zones of broken rock at about 28 MPa. The class follows a score modelled on the BQ index.

The CSM model describes intact rock. These effects are added, because each hides the strength:

- Joints ease the forces, so jointed strong rock bores like intact weak rock.
- The cutters feel tensile strength too, which is a tenth to a fifteenth of UCS.
- Shield friction is part of the thrust, and far greater in squeezing ground.
- Worn cutters need more thrust.
- Four drivers have their own rpm, speed and limits. Doubling penetration lowers FPI by 37 %.

Some strokes are interrupted and some starts fail. The logger is off for four hours each day. Some
sensors are constant, drift, drop out or fail. Counters and the tunnel's temperature give away the
position, which a careless model would learn in place of the rock. Samples scatter by 20 %, so even
a perfect model is out by about 16 % against them.
"""
